//! A repository's open issues, through `gh`, which holds the person's sign-in.

use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::hub::{Error, Result};
use crate::model::board::{self, Draft, Foreign};
use crate::model::text::{list, shortened};
use crate::sys::Context;

const MAX_ISSUES: &str = "100000";

#[derive(Deserialize)]
struct Issue {
    number: u32,
    title: String,
    body: String,
    url: String,
    labels: Vec<Label>,
    comments: Vec<Comment>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    /// `None` for an account that has been deleted.
    author: Option<Author>,
    created_at: String,
    body: String,
}

#[derive(Deserialize)]
struct Author {
    login: String,
}

pub fn open_issues(dir: &Path) -> Result<Vec<Foreign>> {
    let mut gh = Command::new("gh");
    gh.args([
        "issue",
        "list",
        "--state",
        "open",
        "--limit",
        MAX_ISSUES,
        "--json",
        "number,title,body,url,labels,comments",
    ]);
    // Either would have it colour the JSON.
    gh.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE").current_dir(dir).stdin(Stdio::null());
    let ran =
        gh.output().map_err(|err| Error::invalid(format!("gh cannot be run: {err}"), "install the GitHub CLI"))?;
    if !ran.status.success() {
        let complaint = String::from_utf8_lossy(&ran.stderr);
        return Err(Error::invalid(format!("gh failed: {}", shortened(complaint.trim(), 300)), "see `gh auth status`"));
    }
    let issues: Vec<Issue> = serde_json::from_slice(&ran.stdout).doing("read what gh printed")?;
    Ok(issues.into_iter().map(Into::into).collect())
}

impl From<Issue> for Foreign {
    fn from(Issue { number, title, body, url, labels, comments }: Issue) -> Self {
        let detail = super::detail(&body, [("Labels", list(labels.into_iter().map(|label| label.name)))]);
        let comment = |it: Comment| {
            format!("{}: {}", list(it.author.map(|author| author.login).into_iter().chain([it.created_at])), it.body)
        };
        Self {
            name: number.to_string(),
            draft: Draft { title, detail, issue: Some(board::Issue { number, url: Some(url) }), ..Draft::default() },
            comments: comments.into_iter().map(comment).collect(),
            ..Self::default()
        }
    }
}
