//! What every [`SubprocessJail`] must do, whatever the platform.

use std::time::Duration;

use codegenie_ports::{JailOutcome, JailRun, JailSpec, SubprocessJail};

pub const QUOTA: u64 = 16 << 20;

pub fn shell(line: &str) -> JailSpec {
    JailSpec { timeout: Duration::from_mins(1), ..JailSpec::shell("work", line) }
}

pub async fn run(jail: &dyn SubprocessJail, spec: JailSpec) -> JailRun {
    jail.volume(QUOTA).await.unwrap().run(spec).await.unwrap()
}

pub async fn jail(jail: &dyn SubprocessJail) {
    reports_status_and_output(jail).await;
    keeps_files_between_commands(jail).await;
    enforces_each_limit(jail).await;
    leaves_no_process(jail).await;
}

async fn reports_status_and_output(jail: &dyn SubprocessJail) {
    let mut spec = shell(r#"echo "$GIVEN-$CARGO_MANIFEST_DIR"; echo err >&2; exit 3"#);
    spec.env.insert("GIVEN".into(), "a b".into());
    assert_eq!(run(jail, spec).await, JailRun { outcome: JailOutcome::Completed(3), output: "a b-\nerr\n".into() });

    // The same status as a timeout or an out-of-memory kill, but it was neither.
    assert_eq!(run(jail, shell("kill -9 $$")).await.outcome, JailOutcome::Completed(137));

    let flood = run(jail, shell("yes | head -c 5000000; echo last")).await;
    assert!(flood.succeeded() && flood.output.ends_with("y\nlast\n") && flood.output.len() <= 64 << 10);
}

async fn keeps_files_between_commands(jail: &dyn SubprocessJail) {
    let volume = jail.volume(QUOTA).await.unwrap();
    assert!(
        volume.run(shell("echo kept > file; echo lost > ~/file; ln -s /etc/passwd link")).await.unwrap().succeeded()
    );
    let mut listing = shell("ls");
    listing.toolchain.read_only.push(env!("CARGO_MANIFEST_DIR").into());
    assert_eq!(volume.run(listing).await.unwrap().output, "file\nlink\n", "a mount showed among the files");
    assert_eq!(volume.run(shell("cat file; ls -A ~")).await.unwrap().output, "kept\n");
    assert_eq!(volume.dir().read_to_string("work/file").unwrap(), "kept\n");
    assert!(volume.dir().read("work/link").is_err(), "a link led out of the volume");
}

async fn enforces_each_limit(jail: &dyn SubprocessJail) {
    let slow = JailSpec { timeout: Duration::from_millis(200), ..shell("sleep 60") };
    assert_eq!(run(jail, slow).await.outcome, JailOutcome::TimedOut);

    // No one process is over the limit, but together they are.
    let hungry = "for i in 1 2 3 4 5 6; do (x=$(yes | head -c 12000000); sleep 60; :) & done; wait";
    assert_eq!(run(jail, JailSpec { memory: 60 << 20, ..shell(hungry) }).await.outcome, JailOutcome::OomKilled);

    for folder in [".", "$HOME", "$TMPDIR"] {
        let filling = shell(&format!("head -c {} /dev/zero > {folder}/big; sleep 5", 2 * QUOTA));
        assert_eq!(run(jail, filling).await.outcome, JailOutcome::DiskQuotaExceeded, "{folder}");
    }
}

async fn leaves_no_process(jail: &dyn SubprocessJail) {
    let volume = jail.volume(QUOTA).await.unwrap();
    let ticking = "(while :; do echo . >> ticks; sleep 0.01; done) >/dev/null 2>&1 & until [ -s ticks ]; do :; done";
    let ticks = || volume.dir().metadata("work/ticks").map_or(0, |file| file.len());
    let has_stopped = async || {
        let before = ticks();
        tokio::time::sleep(Duration::from_millis(300)).await;
        ticks() == before
    };
    assert!(volume.run(shell(ticking)).await.unwrap().succeeded());
    assert!(has_stopped().await, "a background process outlived its command");

    let before = ticks();
    let started = async {
        while ticks() == before {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        run = volume.run(shell(&format!("{ticking}; wait"))) => panic!("it ended by itself: {run:?}"),
        () = started => {}
    }
    assert!(has_stopped().await || has_stopped().await || has_stopped().await, "a process outlived its dropped future");
}
