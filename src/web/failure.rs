//! An error as HTTP carries it: a status, and the document that `--json` would print.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::hub::{self, Kind, Report};
use crate::model::text::inert;
use crate::sys;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    report: Report,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, message: &str, hint: &str) -> Self {
        Self { status, report: Report { code, message: inert(message).into(), hint: hint.into(), kind: Kind::Refused } }
    }

    pub fn unauthorized(message: &str, hint: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message, hint)
    }

    pub fn forbidden(message: &str, hint: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, "not_allowed", message, hint)
    }

    pub fn is_unauthorized(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED
    }

    pub fn document(&self) -> serde_json::Value {
        json!({"error": self.report})
    }
}

impl From<hub::Error> for Failure {
    fn from(err: hub::Error) -> Self {
        let report = err.report();
        let status = match report.code {
            _ if report.kind == Kind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            "invalid" | "too_long" | "ambiguous" | "outside_worktree" => StatusCode::BAD_REQUEST,
            "not_allowed" => StatusCode::FORBIDDEN,
            code if code.starts_with("unknown_") => StatusCode::NOT_FOUND,
            _ => StatusCode::CONFLICT,
        };
        Self { status, report }
    }
}

impl From<sys::Error> for Failure {
    fn from(err: sys::Error) -> Self {
        hub::Error::from(err).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.document())).into_response();
        if self.is_unauthorized() {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
