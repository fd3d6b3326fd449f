//! The dashboard's page, embedded as it is written. There is no build step, and nothing comes from elsewhere.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!($name)),)*]
    };
}

pub const FILES: &[(&str, &str)] = files![
    "actions.js",
    "app.js",
    "diff.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "panels/compose.js",
    "panels/propose.js",
    "panels/task.js",
    "panels/turn.js",
    "parts.js",
    "region.js",
    "route.js",
    "server.js",
    "style/base.css",
    "style/charts.css",
    "style/controls.css",
    "style/diff.css",
    "style/parts.css",
    "style/views.css",
    "views/board.js",
    "views/catch-up.js",
    "views/graph.js",
    "views/memory.js",
    "views/messages.js",
    "views/needs.js",
    "views/now.js",
    "views/projects.js",
    "views/report.js",
    "views/timeline.js",
];

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = format!("/{}", name.trim_end_matches("index.html"));
        routes.route(&path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    })
}
