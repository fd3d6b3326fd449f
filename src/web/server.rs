//! What both servers share: a port on loopback, and the checks that keep other sites' pages away from it.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use tokio::signal::unix::{SignalKind, signal};

use super::failure::{Failure, Result};
use crate::hub::{self, Error};
use crate::sys::Context;

/// Operations that run at once. More wait their turn.
const WORKERS: usize = 32;
/// How long operations that are under way have to finish when the server ends.
const GRACE: Duration = Duration::from_secs(5);

pub struct Server {
    socket: TcpListener,
    pub port: u16,
}

/// The values of `Host` that a server answers to. Any other is a name that someone has pointed at loopback.
type Hosts = Arc<[String]>;

impl Server {
    /// Port 0 is any that is free.
    pub fn bind(port: u16) -> hub::Result<Self> {
        let socket = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Err(err) if matches!(err.kind(), io::ErrorKind::AddrInUse | io::ErrorKind::PermissionDenied) => {
                return Err(Error::invalid(format!("cannot listen on port {port}: {err}"), "give another `--port`"));
            }
            bound => bound.doing("listen on loopback")?,
        };
        socket.set_nonblocking(true).doing("listen on loopback")?;
        // Connections inherit this. Without it a small frame can wait 40 ms for the one before to be acknowledged.
        socket2::SockRef::from(&socket).set_tcp_nodelay(true).doing("listen on loopback")?;
        Ok(Self { port: socket.local_addr().doing("listen on loopback")?.port(), socket })
    }

    /// Answers to these names until `end` comes, or a signal.
    pub fn run(self, names: &[&str], routes: Router, end: BoxFuture<'_, ()>) -> hub::Result<()> {
        let hosts: Hosts = names.iter().map(|name| authority(name, self.port)).collect();
        let routes = routes
            .fallback(async || not_found())
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", "that is the wrong method", "see `Allow`")
            })
            .layer(middleware::from_fn_with_state(hosts, guard));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(WORKERS).build();
        let runtime = runtime.doing("start the server")?;
        let served = runtime.block_on(async {
            let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            tokio::select! {
                served = axum::serve(tokio::net::TcpListener::from_std(self.socket)?, routes) => served,
                _ = terminate.recv() => Ok(()),
                _ = interrupt.recv() => Ok(()),
                () = end => Ok(()),
            }
        });
        runtime.shutdown_timeout(GRACE);
        Ok(served.doing("serve")?)
    }
}

pub fn url(port: u16) -> String {
    format!("http://{}", authority("127.0.0.1", port))
}

/// As a client writes it, which is without the default port.
fn authority(name: &str, port: u16) -> String {
    if port == 80 { name.into() } else { format!("{name}:{port}") }
}

pub fn not_found() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "unknown_operation", "there is no such operation", "see `ahub serve --openapi`")
}

/// `None` unless there is exactly one.
pub fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

async fn guard(State(hosts): State<Hosts>, request: Request, next: Next) -> Response {
    let mut response = match admit(&hosts, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in PROTECTIONS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(hosts: &[String], request: &Request) -> Result<()> {
    let headers = request.headers();
    let host = only(headers, &header::HOST).filter(|host| hosts.iter().any(|own| own == host));
    // A target in absolute form names a host too.
    let Some(host) = host.filter(|host| request.uri().authority().is_none_or(|named| named == *host)) else {
        return Err(Failure::forbidden("the Host header is not this server's", &format!("use http://{}", hosts[0])));
    };
    let origin = only(headers, &header::ORIGIN).and_then(|origin| origin.strip_prefix("http://"));
    if headers.contains_key(header::ORIGIN) && origin != Some(host) {
        return Err(Failure::forbidden("the request comes from another site's page", "call it from a program"));
    }
    Ok(())
}

/// Trusted types with no policy make the browser refuse every way of turning a string into markup or code.
const PROTECTIONS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, a browser may send `Origin: null` for the page's own requests.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];
