//! Decides from files alone whether the probe can be loaded, and else says why not.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fabricwatch_core::model::SourceState::{self, Off, Unsupported};

/// Only it may read the modules' BTF, and it implies CAP_BPF and CAP_PERFMON.
const CAP_SYS_ADMIN: u32 = 21;
/// The kernel gives its first PID namespace this inode number.
const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Distinguishes this load of ib_uverbs from an earlier one, whose probes were removed with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uverbs(u64);

/// `status` is the text of the agent's `/proc/self/status`.
pub fn inspect(sysfs: &Path, status: &str) -> Result<Uverbs, (SourceState, &'static str)> {
    if !cfg!(all(target_endian = "little", any(target_arch = "x86_64", target_arch = "aarch64"))) {
        return Err((Unsupported, "it runs on x86-64 and arm64 only"));
    }
    let Ok(class) = fs::metadata(sysfs.join("class/infiniband_verbs")) else {
        return Err((Unsupported, "the kernel has not loaded ib_uverbs; the probe attaches when it does"));
    };
    let has = |path: &str| sysfs.join(path).exists();
    if !has("kernel/btf/vmlinux") {
        return Err((Unsupported, "the kernel has no BTF (CONFIG_DEBUG_INFO_BTF)"));
    }
    // The kernel's own types need not match those of a module that was built apart from it.
    if has("module/ib_core/initstate") && !has("kernel/btf/ib_core") {
        return Err((Unsupported, "ib_core has no BTF (CONFIG_DEBUG_INFO_BTF_MODULES, or a vendor's build of it)"));
    }
    if fs::read_to_string(sysfs.join("kernel/security/lockdown")).is_ok_and(|modes| modes.contains("[confidentiality]"))
    {
        return Err((Off, "kernel lockdown is set to confidentiality, which forbids probes"));
    }
    if effective_capabilities(status).is_some_and(|held| held & (1 << CAP_SYS_ADMIN) == 0) {
        return Err((Off, "it needs CAP_SYS_ADMIN: run the agent as root, or in a privileged container"));
    }
    Ok(Uverbs(class.ino()))
}

fn effective_capabilities(status: &str) -> Option<u64> {
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("CapEff:"))?.trim(), 16).ok()
}

/// The probe gives the host's PIDs, which name other processes in a container's own `/proc`.
pub fn hides_host_pids(procfs: &Path) -> bool {
    fs::metadata(procfs.join("1/ns/pid")).is_ok_and(|namespace| namespace.ino() != FIRST_PID_NAMESPACE)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const ROOT: &str = "CapPrm:\t000001ffffffffff\nCapEff:\t000001ffffffffff\n";
    const CONTAINER: &str = "CapEff:\t00000000a80425fb\nCapBnd:\t000001ffffffffff\n";

    #[test]
    fn each_obstacle_is_named_until_none_is_left() {
        let sysfs = TempDir::new().unwrap();
        let write = |path: &str, text: &str| {
            let path = sysfs.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        let expect = |status, state, words| {
            let obstacle = inspect(sysfs.path(), status).unwrap_err();
            assert!(obstacle.0 == state && obstacle.1.contains(words), "{obstacle:?}");
        };
        expect(ROOT, Unsupported, "not loaded ib_uverbs");
        write("class/infiniband_verbs/abi_version", "6\n");
        expect(ROOT, Unsupported, "kernel has no BTF");
        write("kernel/btf/vmlinux", "");
        assert!(inspect(sysfs.path(), ROOT).is_ok(), "a built-in ib_core needs no BTF of its own");
        write("module/ib_core/initstate", "live\n");
        expect(ROOT, Unsupported, "ib_core has no BTF");
        write("kernel/btf/ib_core", "");
        write("kernel/security/lockdown", "none integrity [confidentiality]\n");
        expect(ROOT, Off, "lockdown");
        write("kernel/security/lockdown", "none [integrity] confidentiality\n");
        expect(CONTAINER, Off, "CAP_SYS_ADMIN");
        assert!(inspect(sysfs.path(), ROOT).is_ok());
    }
}
