//! Choosing which state to try next, in search of the latest place where a command went from passing to failing.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::text::words;

/// When even the oldest state fails, this many in between are tried too: a test may be younger than the history.
const MAX_TRIES_WITHOUT_A_PASS: usize = 24;

words! {
    Outcome {
        Pass = "pass",
        Fail = "fail",
        /// The state cannot be judged.
        Skip = "skip",
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Try(usize),
    /// Any states between the two were skipped.
    Found {
        good: usize,
        bad: usize,
    },
    NeverPassed,
}

/// States count from the oldest, 0, to the newest, which is known to fail.
pub struct Bisection {
    newest: usize,
    outcomes: BTreeMap<usize, Outcome>,
}

impl Bisection {
    pub fn new(newest: usize) -> Self {
        Self { newest, outcomes: [(newest, Outcome::Fail)].into() }
    }

    pub fn record(&mut self, state: usize, outcome: Outcome) {
        self.outcomes.insert(state, outcome);
    }

    pub fn next(&self) -> Next {
        let with = |wanted| self.outcomes.iter().filter(move |(_, it)| **it == wanted).map(|(state, _)| *state);
        let Some(good) = with(Outcome::Pass).next_back() else { return self.look_for_a_pass() };
        let bad = with(Outcome::Fail).find(|bad| *bad > good).unwrap_or(self.newest);
        self.untried_near_middle(good + 1..bad).map_or(Next::Found { good, bad }, Next::Try)
    }

    /// Most breaks are recent, so this goes back in steps that double.
    fn look_for_a_pass(&self) -> Next {
        let mut back = (0..usize::BITS).map(|power| self.newest.saturating_sub(1 << power));
        let tried: Vec<_> = self.outcomes.keys().copied().collect();
        let widest_gap = || tried.windows(2).map(|pair| pair[0] + 1..pair[1]).max_by_key(Range::len);
        let in_between = || self.untried_near_middle(widest_gap().filter(|_| tried.len() < MAX_TRIES_WITHOUT_A_PASS)?);
        back.find(|state| !self.outcomes.contains_key(state)).or_else(in_between).map_or(Next::NeverPassed, Next::Try)
    }

    fn untried_near_middle(&self, range: Range<usize>) -> Option<usize> {
        let middle = range.start.midpoint(range.end);
        range.filter(|state| !self.outcomes.contains_key(state)).min_by_key(|state| state.abs_diff(middle))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a state: `.` passes, `x` fails and `?` is skipped. Also returns how many were tried.
    fn search(states: &str) -> (Next, usize) {
        let mut bisection = Bisection::new(states.len() - 1);
        loop {
            let Next::Try(state) = bisection.next() else { return (bisection.next(), bisection.outcomes.len()) };
            let outcome = match states.as_bytes()[state] {
                b'.' => Outcome::Pass,
                b'x' => Outcome::Fail,
                _ => Outcome::Skip,
            };
            bisection.record(state, outcome);
        }
    }

    #[test]
    fn every_break_is_found_in_a_logarithmic_number_of_tries() {
        for bad in 1..500 {
            let (found, tries) = search(&[".".repeat(bad), "x".repeat(500 - bad)].concat());
            assert_eq!(found, Next::Found { good: bad - 1, bad });
            assert!(tries <= 2 * (500 - bad).ilog2() as usize + 3, "{tries} tries for {bad}");
        }
    }

    #[test]
    fn skipped_states_widen_the_answer_only_at_the_break() {
        assert_eq!(search(".?..x?xx").0, Next::Found { good: 3, bad: 4 });
        assert_eq!(search("...??xxx").0, Next::Found { good: 2, bad: 5 });
    }

    #[test]
    fn a_pass_between_failures_is_found() {
        assert_eq!(search("xxx.xxxxxxxxxxxxxx").0, Next::Found { good: 3, bad: 4 });
        assert_eq!(search("x"), (Next::NeverPassed, 1));
        assert_eq!(search(&"x".repeat(500)), (Next::NeverPassed, MAX_TRIES_WITHOUT_A_PASS));
    }
}
