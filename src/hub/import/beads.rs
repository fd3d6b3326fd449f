//! A Beads export: one issue a line, as JSON.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::hub::{Error, Result};
use crate::model::board::{Class, Draft, Foreign, Priority};
use crate::model::text::{list, shortened};

#[derive(Deserialize)]
struct Issue {
    id: String,
    title: String,
    description: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    notes: Option<String>,
    status: Option<String>,
    priority: Option<Priority>,
    #[serde(rename = "issue_type")]
    kind: Option<String>,
    assignee: Option<String>,
    estimated_minutes: Option<u32>,
    close_reason: Option<String>,
    labels: Option<Vec<String>>,
    dependencies: Option<Vec<Dependency>>,
    comments: Option<Vec<Comment>>,
}

#[derive(Deserialize)]
struct Dependency {
    depends_on_id: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Comment {
    author: Option<String>,
    created_at: Option<String>,
    text: String,
}

pub fn parse(text: &str) -> Result<Vec<Foreign>> {
    let (mut tasks, mut lines_by_id) = (Vec::new(), HashMap::new());
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        let bad = |fault: String| {
            Error::invalid(
                format!("nothing was imported: line {number}: {}", shortened(&fault, 200)),
                "correct that line",
            )
        };
        let record: Value = serde_json::from_str(line).map_err(|err| bad(err.to_string().replace("line 1 ", "")))?;
        if record["_type"].as_str().is_some_and(|kind| kind != "issue") || record["status"] == "tombstone" {
            continue;
        }
        let issue = Issue::deserialize(record).map_err(|err| bad(err.to_string()))?;
        if issue.title.trim().is_empty() || issue.id.trim().is_empty() {
            return Err(bad("its id or its title is empty".into()));
        } else if let Some(first) = lines_by_id.insert(issue.id.clone(), number) {
            return Err(bad(format!("{} is also on line {first}", issue.id)));
        }
        tasks.push(issue.into());
    }
    Ok(tasks)
}

impl From<Issue> for Foreign {
    fn from(issue: Issue) -> Self {
        let (mut after, mut parent, mut related) = (Vec::new(), None, Vec::new());
        for Dependency { depends_on_id: id, kind } in issue.dependencies.unwrap_or_default() {
            match kind.as_str() {
                "blocks" => after.push(id),
                "parent-child" if parent.is_none() => parent = Some(id),
                _ => related.push(format!("{kind} {id}")),
            }
        }
        after.sort();
        after.dedup();
        let origin = [Some(issue.id.clone()), issue.kind.clone(), issue.status.clone(), issue.assignee];
        let texts =
            [("Design", issue.design), ("Acceptance criteria", issue.acceptance_criteria), ("Notes", issue.notes)];
        let facts = [
            ("Labels", list(issue.labels.unwrap_or_default())),
            ("Links", list(related)),
            ("From Beads", list(origin.into_iter().flatten().filter(|it| !it.is_empty()))),
        ];
        let sections = texts.into_iter().map(|(heading, text)| (heading, text.unwrap_or_default())).chain(facts);
        let draft = Draft {
            title: issue.title,
            detail: super::detail(&issue.description.unwrap_or_default(), sections),
            class: if issue.kind.as_deref() == Some("epic") { Class::Plan } else { Class::Implement },
            priority: issue.priority.unwrap_or_default(),
            estimate: issue.estimated_minutes.filter(|&minutes| minutes > 0),
            ..Draft::default()
        };
        let comment = |it: Comment| format!("{}: {}", list([it.author, it.created_at].into_iter().flatten()), it.text);
        Self {
            name: issue.id,
            closed: (issue.status.as_deref() == Some("closed")).then(|| issue.close_reason.unwrap_or_default()),
            comments: issue.comments.into_iter().flatten().map(comment).collect(),
            draft,
            after,
            parent,
        }
    }
}
