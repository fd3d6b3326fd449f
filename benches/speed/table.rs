//! Rows that are timed in turn, round after round, so that noise falls on all of them alike.

use std::time::{Duration, Instant};

/// Rounds that only warm the caches.
const WARM_UP: usize = 3;

type Measure<'a> = Box<dyn FnMut(usize) -> Duration + 'a>;

struct Row<'a> {
    work: String,
    target: Option<f64>,
    measure: Measure<'a>,
    times: Vec<Duration>,
}

pub struct Table<'a> {
    unit: char,
    /// The first is the yardstick.
    rows: Vec<Row<'a>>,
}

impl<'a> Table<'a> {
    pub fn new(unit: char, yardstick: impl FnMut(usize) -> Duration + 'a) -> Self {
        let mut table = Self { unit, rows: Vec::new() };
        table.row(&unit.to_string(), None, yardstick);
        table
    }

    /// `measure` is given the round's number, and returns the time of the part that counts.
    pub fn row(&mut self, work: &str, target: impl Into<Option<f64>>, measure: impl FnMut(usize) -> Duration + 'a) {
        self.rows.push(Row { work: work.into(), target: target.into(), measure: Box::new(measure), times: Vec::new() });
    }

    pub fn run(mut self, rounds: usize) {
        for round in 0..WARM_UP + rounds {
            for row in &mut self.rows {
                let time = (row.measure)(round);
                row.times.extend((round >= WARM_UP).then_some(time));
            }
        }
        let millis = |row: &mut Row| {
            row.times.sort();
            row.times[row.times.len() / 2].as_secs_f64() * 1000.0
        };
        let yardstick = millis(&mut self.rows[0]);
        for row in &mut self.rows {
            let (millis, decimals) = (millis(row), if self.unit == 'B' { 3 } else { 2 });
            let ratio = millis / yardstick;
            print(&row.work, &format!("{millis:.2} ms {ratio:7.decimals$}"), ratio, row.target, &self.unit.to_string());
        }
    }
}

/// A row that is not a time.
pub fn amount(work: &str, value: f64, target: impl Into<Option<f64>>, unit: &str) {
    print(work, &format!("{value:.2}"), value, target.into(), unit);
}

pub fn heading(text: &str) {
    println!("\n{text}");
}

pub fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn print(work: &str, shown: &str, value: f64, target: Option<f64>, unit: &str) {
    let verdict = |target| format!("target {target} {unit}{}", if value > target { "  MISSED" } else { "" });
    println!(
        "{}",
        format!("  {work:<52} {shown:>18} {unit:<2}  {}", target.map(verdict).unwrap_or_default()).trim_end()
    );
}
