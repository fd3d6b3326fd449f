//! ahub's block in a git hook's script.

use crate::agents::install::{Block, Entry, Malformed, Program};

const MARKERS: [&str; 2] = ["# >>> ahub", "# <<< ahub"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
/// What a hook starts as when there was none.
pub const EMPTY_SCRIPT: &str = "#!/bin/sh\n";

fn block(body: String) -> Block {
    Block { purpose: "git hook", markers: MARKERS, body }
}

/// The lines that call ahub for the hook `name` and then, if the earlier hook was moved to `aside`, that.
pub fn lines(name: &str, program: &Program, aside: Option<&str>) -> String {
    let call = match name {
        "pre-push" | "post-rewrite" => include_str!("../../../hooks/call-with-input.sh"),
        _ => include_str!("../../../hooks/call.sh"),
    };
    let body =
        |template: &str| template.split_once('\n').map_or("", |(_lint_directive, rest)| rest).replace("NAME", name);
    let chain = aside.map(|dir| body(include_str!("../../../hooks/chain.sh")).replace("ASIDE", dir));
    body(call).replace("PROGRAM", &program.quoted()) + &chain.unwrap_or_default()
}

/// The block goes first, since a script may end in `exec` or `exit`.
pub fn with_block(script: &str, lines: String) -> Result<String, Malformed> {
    let script = without_block(script)?;
    let first_line = script.split_inclusive('\n').next().filter(|line| line.starts_with("#!")).unwrap_or_default();
    let block = block(lines).add("", &Program::portable())?;
    Ok([first_line, &block, &script[first_line.len()..]].concat())
}

pub fn without_block(script: &str) -> Result<String, Malformed> {
    block(String::new()).remove(script)
}

pub fn has_block(script: &str) -> bool {
    script.lines().any(|line| line == MARKERS[0])
}

/// Whether shell lines can be added at its top. Some scripts only start as shell, and then run themselves again.
pub fn is_plain_shell(script: &str) -> bool {
    let first_line = script.lines().next().unwrap_or_default();
    let program = first_line.strip_prefix("#!").map(|line| {
        line.split_whitespace()
            .filter_map(|word| word.rsplit('/').next())
            .find(|word| *word != "env" && !word.starts_with('-'))
    });
    let runs_itself = script
        .lines()
        .any(|line| line.contains("exec") && line.split_whitespace().any(|word| word.trim_matches('"') == "$0"));
    program.is_none_or(|program| program.is_some_and(|name| SHELLS.contains(&name)) && script.contains('\n'))
        && !runs_itself
        && !script.contains(['\0', '\r'])
}
