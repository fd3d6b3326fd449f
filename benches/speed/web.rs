//! The dashboard in Chromium, and the API, on a small hub and a large one.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::json;

use crate::api::{self, Api};
use crate::browser::Browser;
use crate::repo::Repo;
use crate::table::{Table, heading, timed};
use crate::{Options, history};

const FILES: usize = 2000;
const FEW_TASKS: usize = 100;

/// Each view, and something that it draws only from the hub's data.
const VIEWS: [(&str, &str); 7] = [
    ("now", ".card"),
    ("timeline", ".turn"),
    ("board", ".task"),
    ("messages", ".form"),
    ("catch-up", ".events"),
    ("memory", ".form"),
    ("report", ".tiles"),
];

pub fn run(options: &Options) {
    for tasks in [FEW_TASKS, options.tasks] {
        let repo = Repo::generated(options, FILES);
        repo.json(&["up"]);
        history::write(&repo, tasks - tasks / 5, tasks / 5);
        let (api, rounds) = (Api::start(&repo), options.rounds.div_ceil(20));
        heading(&format!("The dashboard, with {tasks} tasks of which a fifth are open"));
        match Browser::start(&repo.beside("chromium")) {
            Some(browser) => dashboard(&repo, &api, &RefCell::new(browser), rounds),
            None => println!("  Not measured: there is no chromium on PATH."),
        }
        heading("The API, on the same hub");
        api::run(&repo, &api, rounds);
    }
}

fn dashboard(repo: &Repo, api: &Api, browser: &RefCell<Browser>, rounds: usize) {
    let link = || repo.json(&["ui", "--no-open"])["url"].as_str().unwrap().to_owned();
    let origin = link().split_once('#').unwrap().0.to_owned();
    let paint = |url: &str, drawn: &str| {
        let mut browser = browser.borrow_mut();
        browser.visit(url);
        Duration::from_secs_f64(browser.await_frame(&format!("document.querySelector('main {drawn}')")) / 1000.0)
    };
    let (paint, origin) = (&paint, &origin);

    let mut table = Table::new('Y', |_| repo.y());
    table.row("First paint, from a new link", None, |_| paint(&link(), VIEWS[0].1));
    for (view, drawn) in VIEWS {
        table.row(&format!("First paint of {view}"), None, move |_| paint(&format!("{origin}#/{view}"), drawn));
    }
    for (view, drawn) in [VIEWS[0], VIEWS[2]] {
        table.row(&format!("From the start of a write to its paint on {view}"), None, move |round| {
            paint(&format!("{origin}#/{view}"), drawn);
            browser.borrow_mut().await_frame("document.querySelector('[data-live]')");
            let title = format!("News {round} for {view}");
            let mut task = None;
            let time = timed(|| {
                task = Some(api.call("user", "task/propose", &json!({"title": title, "urgent": true}).to_string()).0);
                browser.borrow_mut().await_frame(&format!("document.body.textContent.includes('{title}')"))
            });
            api.call("user", "task/cancel", &json!({"id": task.unwrap()["id"], "reason": "Measured"}).to_string());
            time
        });
    }
    table.run(rounds);
}
