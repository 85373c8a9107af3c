use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use cap_std::fs::Dir;
use codegenie_ports::JailSpec;

/// One command's own folders. They are on the volume, so the one quota covers them too.
pub(crate) struct Scratch {
    volume: Dir,
    /// From the top of the volume. It holds `home`, `tmp`, `var-tmp`, `shm`, `etc` and `bin`.
    pub name: String,
}

impl Scratch {
    pub(crate) fn create(volume: &Dir, spec: &JailSpec) -> io::Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let name = format!(".jail-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let scratch = Self { volume: volume.try_clone()?, name };
        volume.create_dir_all(spec.root)?;
        for folder in ["home", "tmp", "var-tmp", "shm", "etc", "bin"] {
            volume.create_dir_all(format!("{}/{folder}", scratch.name))?;
        }
        for (program, target) in &spec.toolchain.programs {
            volume.symlink_contents(target, format!("{}/bin/{program}", scratch.name))?;
        }
        Ok(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now goes with the volume.
        _ = self.volume.remove_dir_all(&self.name);
    }
}
