//! `ahub git`: git, on the private directory.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use crate::hub::{Access, Hub, Result};
use crate::store;
use crate::sys::{self, git};

pub fn run(hub: &Hub, args: &[OsString]) -> Result<ExitCode> {
    hub.authorize("git", Access::Person)?;
    super::daemon::require_hub(hub)?;
    // A log that cannot be settled is just when someone needs git to look at it.
    if let Err(store::Error::System(err)) = hub.log().settle()
        && !err.is_forbidden()
    {
        return Err(err.into());
    }
    Err(sys::Error::failed("run git", git::command(hub.log().dir()).args(args).exec()).into())
}
