//! Keeps a test's clients off the network, and ends them with the test.

use std::path::Path;
use std::process::Command;

use super::World;
use super::world::clients_dir;

const INSIDE: &str = "AHUB_TEST_ISOLATED";

/// Runs `test` in a fresh [`World`]. Call it directly from the `#[test]` function.
///
/// Where Linux allows it, the test runs again in network, PID and mount namespaces of its own.
pub fn isolated(test: impl FnOnce(&World)) {
    let can_unshare = || namespaces().arg("true").output().is_ok_and(|run| run.status.success());
    if std::env::var_os(INSIDE).is_some() || !can_unshare() {
        return test(&World::new());
    }
    let path = std::any::type_name_of_val(&test);
    let name = path.strip_prefix("clients::").and_then(|path| path.strip_suffix("::{{closure}}")).unwrap();
    let mut again = namespaces();
    again.arg(std::env::current_exe().unwrap()).args(["--exact", name, "--nocapture"]).env(INSIDE, "1");
    let run = again.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
    assert!(run.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

fn namespaces() -> Command {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    // Both clients keep sockets in /tmp whatever TMPDIR says. It stays shared if the test itself lives there.
    let needed = [env!("CARGO_BIN_EXE_ahub").into(), env!("CARGO_MANIFEST_DIR").into(), clients_dir()];
    let shares_tmp = needed.iter().any(|path| Path::starts_with(path, "/tmp"));
    let private_tmp = if shares_tmp { "true" } else { "mount -t tmpfs tmpfs /tmp" };
    // The shell stays as process 1 to reap orphans.
    let script = format!(r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && {private_tmp} && "$@"; exit $?"#);
    command.args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", &script, "sh"]);
    command
}
