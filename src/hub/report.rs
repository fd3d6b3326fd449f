//! `ahub report`: what a period's work came to.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Hub, Result};
use crate::model::board::TaskState;
use crate::model::id::{PeerRef, TaskId, TaskRef};
use crate::model::report::{Figures, Group, Grouping, Tally};
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::admit_count;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    #[serde(default = "super::days_ago::<7>")]
    #[schemars(with = "Time")]
    pub since: Timestamp,
    /// The end of a day, for its review.
    #[schemars(with = "Option<Time>")]
    pub until: Option<Timestamp>,
    #[serde(default)]
    pub by: Grouping,
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReportView {
    #[schemars(with = "Time")]
    pub since: Timestamp,
    #[schemars(with = "Option<Time>")]
    pub until: Option<Timestamp>,
    /// The log has been compacted up to here, so the period's earlier part is unknown.
    #[schemars(with = "Option<Time>")]
    pub known_from: Option<Timestamp>,
    pub by: Grouping,
    pub total: Figures,
    /// Those with the most turns first.
    pub rows: Vec<Row>,
    pub more_rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<Day>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    /// A peer's name, or a task's id.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Day {
    pub approved: Vec<Line>,
    /// Worked on that day, and still open.
    pub unfinished: Vec<Line>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Line {
    pub id: TaskRef,
    pub title: String,
    pub state: TaskState,
    pub owner: Option<PeerRef>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trend {
    /// When each period starts, in order. The last one is still going on.
    #[schemars(with = "Vec<Time>")]
    pub starts: Vec<Timestamp>,
}

/// A report's main counts, for each of a row of periods.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TrendView {
    /// `None` for one that compaction has cut.
    pub periods: Vec<Option<Period>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Period {
    pub turns: u32,
    pub approved: u32,
    pub conflicts: u32,
    pub undos: u32,
}

impl Hub {
    pub(super) fn trend(&self, Trend { starts }: &Trend) -> Result<TrendView> {
        admit_count("the list of periods", starts.len())?;
        let disorder = || Error::invalid("the periods are not in order, or there are none", "give the earliest first");
        let since = *starts.first().filter(|_| starts.is_sorted()).ok_or_else(disorder)?;
        self.read(|state| {
            let mut tallies: Vec<_> = starts.iter().map(|_| Tally::new(Grouping::Peer)).collect();
            let known_from = self.scan_events(since, None, |event| {
                tallies[starts.partition_point(|&start| start <= event.stamp.at) - 1].take(state, event);
            })?;
            let period = |(tally, &start): (Tally, &Timestamp)| {
                let Figures { turns, approved, conflicts, undos, .. } = tally.total;
                (Some(start) >= known_from).then_some(Period { turns, approved, conflicts, undos })
            };
            Ok(TrendView { periods: tallies.into_iter().zip(starts).map(period).collect() })
        })
    }

    pub(super) fn report(&self, &Report { since, until, by, limit }: &Report) -> Result<ReportView> {
        self.read(|state| {
            let mut tally = Tally::new(by);
            let known_from = self.scan_events(since, until, |event| tally.take(state, event))?;
            let oldest = tally.approvals.iter().map(|(_, created, _)| *created).min().filter(|&it| it < since);
            let earlier =
                oldest.map(|oldest| self.scan_events(oldest, Some(since), |event| tally.recall(state, event)));
            tally.finish(earlier.transpose()?.flatten().or(known_from));

            let day = until.map(|_| Day {
                approved: tally.approvals.iter().filter_map(|(id, ..)| line(state, id)).collect(),
                unfinished: tally
                    .worked_on
                    .iter()
                    .filter_map(|id| line(state, id))
                    .filter(|it| it.state.is_open())
                    .collect(),
            });
            let mut groups: Vec<_> = tally.groups.into_iter().collect();
            groups.sort_by_key(|(_, figures)| std::cmp::Reverse(figures.turns));
            let more_rows = groups.len().saturating_sub(limit.unwrap_or(usize::MAX));
            groups.truncate(groups.len() - more_rows);
            let row = |(group, figures)| match group {
                Group::Peer(id) => Row { name: state.short(&id).to_string(), title: None, figures },
                Group::Task(id) => {
                    Row { name: state.short(&id).to_string(), title: line(state, &id).map(|it| it.title), figures }
                }
            };
            Ok(ReportView {
                since,
                until,
                known_from,
                by,
                total: tally.total,
                rows: groups.into_iter().map(row).collect(),
                more_rows,
                day,
            })
        })
    }
}

fn line(state: &State, id: &TaskId) -> Option<Line> {
    let task = state.task(id)?;
    Some(Line {
        id: state.short(id),
        title: task.draft.title,
        state: task.state,
        owner: task.owner.map(|it| state.short(&it)),
    })
}
