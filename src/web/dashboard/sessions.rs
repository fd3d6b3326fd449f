//! Who has signed in. A session has two secrets, since a browser sends a cookie to every port of a host.
//!
//! No script can read the cookie. The key is in the page's own storage, which a page from another port cannot read. So
//! a development server that an agent has written gains nothing when the person visits it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::sys::{Result, secret};

pub const SESSION_LIFE: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Credentials {
    pub cookie: String,
    pub key: String,
}

impl Credentials {
    fn hashes(&self) -> [String; 2] {
        [secret::hash(&self.cookie), secret::hash(&self.key)]
    }
}

struct Session {
    hashes: [String; 2],
    /// By the wall clock, which goes on while a laptop sleeps.
    ends: SystemTime,
}

#[derive(Default)]
pub struct Sessions(Mutex<Vec<Session>>);

impl Sessions {
    pub fn begin(&self, now: SystemTime) -> Result<Credentials> {
        let credentials = Credentials { cookie: secret::new()?, key: secret::new()? };
        self.live(now).push(Session { hashes: credentials.hashes(), ends: now + SESSION_LIFE });
        Ok(credentials)
    }

    /// `None` if it has ended, or never began.
    pub fn end_of(&self, credentials: &Credentials, now: SystemTime) -> Option<SystemTime> {
        let hashes = credentials.hashes();
        self.live(now).iter().find(|it| it.hashes == hashes).map(|it| it.ends)
    }

    pub fn has_any_of(&self, cookies: &[String], now: SystemTime) -> bool {
        cookies
            .iter()
            .map(|cookie| secret::hash(cookie))
            .any(|hash| self.live(now).iter().any(|it| it.hashes[0] == hash))
    }

    pub fn last_end(&self, now: SystemTime) -> Option<SystemTime> {
        self.live(now).iter().map(|it| it.ends).max()
    }

    fn live(&self, now: SystemTime) -> MutexGuard<'_, Vec<Session>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|it| now < it.ends);
        sessions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_needs_both_of_its_own_secrets_and_ends_after_an_hour() {
        let (sessions, start) = (Sessions::default(), SystemTime::now());
        let [one, other] = [(); 2].map(|()| sessions.begin(start).unwrap());
        let mixed = Credentials { cookie: one.cookie.clone(), key: other.key };
        assert_eq!(sessions.end_of(&mixed, start), None);
        assert!(sessions.end_of(&one, start + Duration::from_secs(3599)).is_some());
        assert_eq!(sessions.end_of(&one, start + Duration::from_hours(1)), None);
        assert_eq!(sessions.last_end(start + Duration::from_hours(1)), None);
    }
}
