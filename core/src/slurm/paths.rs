//! Where a batch job writes. `squeue` gives the patterns that its user typed, and `scontrol` expands only some.

use std::path::Path;

use super::Listed;

/// What Slurm prints for `%a` outside an array.
const NO_TASK: u32 = u32::MAX - 1;

pub fn of(job: &Listed) -> Vec<String> {
    let Some(host) = &job.batch_host else { return Vec::new() };
    // A host's own name is its short one.
    let host = job.batch_host_name.as_ref().and_then(|name| name.split('.').next()).unwrap_or(host);
    let in_work_dir = |path: &str| Path::new(&job.work_dir).join(path).display().to_string();
    let is_given = |pattern: &&str| {
        // For an array task too, some versions print the default of a plain job.
        let is_default = job.array.is_some() && *pattern == in_work_dir(&format!("slurm-{}.out", job.id));
        !is_default && !["", "N/A", "(null)"].contains(pattern)
    };
    let default = if job.array.is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" };
    let stdout = Some(job.stdout.as_str()).filter(is_given).unwrap_or(default);
    let patterns = [stdout].into_iter().chain(Some(job.stderr.as_str()).filter(is_given));
    let mut paths: Vec<String> = patterns.map(|pattern| in_work_dir(&expand(pattern, job, host))).collect();
    paths.dedup();
    paths.retain(|path| path != "/dev/null" && path.starts_with('/') && path.len() <= 4096);
    paths
}

/// Up to 25.05 `%N` is the host's own name, which need not be the node's.
pub fn needs_host_name(job: &Listed) -> bool {
    let depends_on_host =
        |pattern: &&String| pattern.contains('N') && expand(pattern, job, "a") != expand(pattern, job, "b");
    !job.version.has_sluids() && [&job.stdout, &job.stderr].iter().any(depends_on_host)
}

fn expand(pattern: &str, job: &Listed, host: &str) -> String {
    if pattern.contains('\\') {
        let doubled = if job.version.has_sluids() { "" } else { "\\" };
        return pattern.split("\\\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join(doubled);
    }
    let (array, task) = job.array.as_ref().map_or((&job.id, NO_TASK), |(array, task)| (array, *task));
    let (mut path, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        let (digits, tail) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        let padded = |number: &str| format!("{number:0>0$}", digits.parse().unwrap_or(0).min(10));
        let value = match tail.bytes().next() {
            Some(b'j' | b'J') => padded(&job.id),
            Some(b'A') => padded(array),
            Some(b'a') => padded(&task.to_string()),
            Some(b'b') => padded(&(task % 10).to_string()),
            Some(b'n' | b't') => padded("0"),
            Some(b'N') => host.to_owned(),
            Some(b'r') if job.version.has_sluids() => padded(&job.restarts.to_string()),
            Some(b'S') if job.version.has_sluids() => job.sluid.clone(),
            Some(b's') => "batch".to_owned(),
            Some(b'u') => job.user.clone(),
            Some(b'x') => job.name.clone(),
            Some(b'%') => "%".to_owned(),
            _ => {
                (path, rest) = (path + before + "%", after);
                continue;
            }
        };
        (path, rest) = (path + before + &value, &tail[1..]);
    }
    path + rest
}
