//! A model on loopback that follows scripts and remembers what it was told.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::eventually;
use super::wire::{self, Api};

/// One reply of the model.
#[derive(Clone, Debug)]
pub enum Step {
    Say(String),
    /// A string as `input` makes a free-form call, as Codex's `apply_patch` is.
    Call {
        namespace: Option<&'static str>,
        tool: String,
        input: Value,
    },
    /// Holds back the next reply until [`Script::release`].
    Hold,
    /// Gives this reply to each request, until one brings the text.
    RepeatUntil(&'static str, Box<Step>),
    /// An error that no client retries.
    Fail,
    /// The error of an account that is out of quota until the year 2100.
    Limit,
    /// Ends the turn, with the headers in which Codex is told of its quota.
    Report {
        used_percent: u32,
    },
}

impl Step {
    pub fn call(tool: &str, input: impl Into<Value>) -> Self {
        Self::Call { namespace: None, tool: tool.to_owned(), input: input.into() }
    }
}

/// The replies to one prompt. After its last step the model ends the turn.
#[derive(Clone)]
pub struct Script {
    pub prompt: String,
    pub ending: String,
    progress: Arc<Mutex<Progress>>,
    gate: Arc<Notify>,
}

struct Progress {
    steps: VecDeque<Step>,
    heard: Vec<String>,
}

impl Script {
    /// What was new to the model after `steps` replies: first the prompt and its context, then each call's result.
    #[track_caller]
    pub fn heard(&self, steps: usize) -> String {
        eventually(|| {
            let heard = &self.progress.lock().unwrap().heard;
            heard.get(steps).cloned().ok_or_else(|| format!("request {steps} of {:?} after {heard:#?}", self.prompt))
        })
    }

    /// After how many replies the model first heard `text`.
    #[track_caller]
    pub fn hears(&self, text: &str) -> usize {
        eventually(|| {
            let heard = &self.progress.lock().unwrap().heard;
            heard.iter().position(|news| news.contains(text)).ok_or_else(|| format!("{text:?} after {heard:#?}"))
        })
    }

    /// ahub's own lines in [`Self::heard`], without what the client wraps them in.
    #[track_caller]
    pub fn told(&self, steps: usize) -> String {
        let heard = self.heard(steps);
        let lines: Vec<_> = heard.lines().filter_map(|line| Some(&line[line.find("[ahub]")?..])).collect();
        regex::Regex::new("[0-9]+s ago").unwrap().replace_all(&lines.join("\n"), "just now").into()
    }

    /// The name in each primer that came with the prompt.
    #[track_caller]
    pub fn primed_as(&self) -> Vec<String> {
        let primer = regex::Regex::new(r"\[ahub\] You are the peer named ([\w-]+)").unwrap();
        primer.captures_iter(&self.heard(0)).map(|found| found[1].to_owned()).collect()
    }

    pub fn release(&self) {
        self.gate.notify_one();
    }

    pub fn has_begun(&self) -> bool {
        !self.progress.lock().unwrap().heard.is_empty()
    }

    fn is_finished(&self) -> bool {
        self.progress.lock().unwrap().steps.is_empty()
    }

    async fn reply(&self, news: String) -> Step {
        self.progress.lock().unwrap().heard.push(news.clone());
        loop {
            let step = self.progress.lock().unwrap().steps.pop_front();
            match step.expect("only an unfinished script is asked") {
                Step::Hold => self.gate.notified().await,
                Step::RepeatUntil(text, _) if news.contains(text) => {}
                Step::RepeatUntil(text, reply) => {
                    self.progress.lock().unwrap().steps.push_front(Step::RepeatUntil(text, reply.clone()));
                    // Clients give up on a model that repeats itself too often.
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    return *reply;
                }
                step => return step,
            }
        }
    }
}

type Scripts = Arc<Mutex<Vec<Script>>>;

pub struct Model {
    pub url: String,
    scripts: Scripts,
}

impl Model {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), scripts: Scripts::default() };
        let router = Router::new()
            .route("/v1/messages", post(|state, body| answer(Api::Messages, state, body)))
            .route("/v1/responses", post(|state, body| answer(Api::Responses, state, body)))
            .route("/v1/chat/completions", post(|state, body| answer(Api::Chat, state, body)))
            .route("/v1beta/models/{call}", post(answer_gemini))
            .layer(DefaultBodyLimit::disable())
            .with_state(model.scripts.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await })
        });
        model
    }

    /// It is played to whoever says `cue`, or else its own made-up prompt.
    pub fn script(&self, cue: Option<&str>, steps: impl IntoIterator<Item = Step>) -> Script {
        let mut scripts = self.scripts.lock().unwrap();
        let number = scripts.len() + 1;
        let (prompt, ending) =
            (cue.map_or(format!("Follow script {number} now"), Into::into), format!("Script {number} is finished"));
        let steps = steps.into_iter().chain([Step::Say(ending.clone())]).collect();
        let progress = Arc::new(Mutex::new(Progress { steps, heard: Vec::new() }));
        let script = Script { prompt, ending, progress, gate: Arc::default() };
        scripts.push(script.clone());
        script
    }
}

async fn answer_gemini(Path(call): Path<String>, scripts: State<Scripts>, request: Json<Value>) -> Response {
    if call.ends_with(":countTokens") {
        return Json(json!({"totalTokens": 1})).into_response();
    }
    answer(Api::Gemini { streams: call.ends_with(":streamGenerateContent") }, scripts, request).await
}

async fn answer(api: Api, State(scripts): State<Scripts>, Json(request): Json<Value>) -> Response {
    let cued_by = |text: String| scripts.lock().unwrap().iter().find(|script| text.contains(&script.prompt)).cloned();
    let script = api.prompts(&request).rev().find_map(cued_by).filter(|script| !script.is_finished());
    let Some(script) = script else { return api.stream(&request, &Step::Say("Nothing to do.".into())) };
    match script.reply(api.news(&request)).await {
        Step::Fail => StatusCode::BAD_REQUEST.into_response(),
        Step::Limit => (StatusCode::TOO_MANY_REQUESTS, Json(api.limit_error())).into_response(),
        Step::Report { used_percent } => {
            (wire::quota_headers(used_percent), api.stream(&request, &script.reply(String::new()).await))
                .into_response()
        }
        step => api.stream(&request, &step),
    }
}
