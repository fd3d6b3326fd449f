//! What a hook reports and what it is told, in no client's dialect.

use crate::hub::mail::MAIL_BUDGET;
use crate::hub::waking::Address;
use crate::model::crew::Launch;
use crate::model::mail::Parcel;
use crate::model::team::Usage;
use crate::model::tool::edit::FileEdit;
use crate::model::turns::TurnState;

/// One hook call.
#[derive(Clone, Debug, PartialEq)]
pub struct HookEvent {
    /// The client's id for the turn.
    pub prompt: Option<String>,
    /// The subagent that it comes from.
    pub lane: Option<String>,
    /// Where the session can be found. Not every event says.
    pub address: Option<Address>,
    pub usage: Usage,
    pub hearing: Hearing,
    /// What the launcher asked for, if the session is a launcher's.
    pub launch: Option<Launch>,
    pub activity: Activity,
}

/// Which of a client's hooks can add to what its model reads. Every client passes on the reason for a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hearing {
    Always,
    /// All but the one before a call.
    AfterCalls,
    PromptOnly,
}

impl HookEvent {
    pub(super) fn is_heard(&self) -> bool {
        match self.activity {
            Activity::Prompt { .. } => true,
            Activity::SessionStart { .. } | Activity::ToolEnd { .. } => self.hearing != Hearing::PromptOnly,
            _ => self.hearing == Hearing::Always,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// `continues` is set when the conversation replaces another in the same terminal.
    SessionStart {
        continues: bool,
    },
    Prompt {
        text: String,
        /// It joins the turn that is running.
        steers: bool,
    },
    ToolStart(ToolCall),
    ToolEnd {
        call: ToolCall,
        succeeded: bool,
    },
    /// The agent waits for the person.
    Asking,
    /// Every call of this lane has returned or been denied.
    BatchEnd,
    LaneEnd,
    /// `lingering` is set while commands are still running in the background.
    TurnEnd {
        outcome: TurnState,
        lingering: bool,
        /// Nothing can keep the agent from stopping.
        is_final: bool,
        /// What the agent said last.
        parting: String,
    },
    SessionEnd {
        clearing: bool,
    },
}

impl Activity {
    pub fn is_about_calls(&self) -> bool {
        matches!(self, Self::ToolStart(_) | Self::ToolEnd { .. } | Self::BatchEnd | Self::LaneEnd)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub tool: Tool,
    /// The tool's name and, unless `tool` has it, its input.
    pub wording: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tool {
    /// It only reads, waits or delegates.
    Passive,
    /// One of ahub's own.
    Hub,
    /// It puts a question to the person.
    Question,
    Edit(Vec<FileEdit>),
    Shell {
        command: String,
        in_background: bool,
    },
    /// It may write anywhere. These are the paths that its input names.
    Other(Vec<std::path::PathBuf>),
}

/// What to tell the client. With no news, all of it is empty.
#[derive(Debug, Default)]
pub struct Advice {
    /// For the model.
    pub context: String,
    /// For the person.
    pub remark: String,
    /// The call is refused, or the agent kept from stopping, with the context as the reason.
    pub intervenes: bool,
    /// The mail within the context. Call [`Hub::confirm`](crate::hub::Hub::confirm) once the client has it.
    pub parcel: Parcel,
}

impl Advice {
    pub(in crate::hub) fn warning(text: String) -> Self {
        Self { remark: text.lines().next().unwrap_or_default().into(), context: text, ..Self::default() }
    }

    pub fn refusal(reason: String) -> Self {
        Self { context: reason, intervenes: true, ..Self::default() }
    }

    pub(super) fn context(context: String) -> Self {
        Self { context, ..Self::default() }
    }

    pub(super) fn add(&mut self, Self { context, remark, intervenes, .. }: Self) {
        self.context += &context;
        self.remark += &remark;
        self.intervenes |= intervenes;
    }

    pub(super) fn with_mail(mut self, parcel: Parcel) -> Self {
        // Mail is sized to fit, so it is the other news that gives way.
        let room = (MAIL_BUDGET + 1800).saturating_sub(parcel.text.len());
        if self.context.len() > room {
            let whole_lines = self.context[..self.context.floor_char_boundary(room)].rfind('\n').map_or(0, |at| at + 1);
            self.context.truncate(whole_lines);
        }
        self.context.push_str(&parcel.text);
        Self { parcel, ..self }
    }
}
