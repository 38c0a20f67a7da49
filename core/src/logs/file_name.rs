//! The rank whose output a file holds, if its name shows that.

use std::sync::LazyLock;

use regex::Regex;

/// A bare number is no rank: it may be a job's id or a pid.
static RANKED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi-u)
          (?:^|/) rank[._-]?(\d+) / std(?:out|err) [\w.]* $                 # Open MPI's folder for each rank
        | @\d+ \. (\d+) \. (?:out|err) [\w.]* $                             # PRRTE's namespace and rank
        | (?:^|[/._-]) (local|node)? [._-]? rank[._-]?(\d+) (?:[._-][\w.-]*)? $",
    )
    .expect("a constant pattern")
});

pub fn rank(path: &str) -> Option<u32> {
    let found = RANKED.captures(path)?;
    // A local rank counts within its host, and a node rank counts hosts.
    let number = found.get(1).or(found.get(2)).or(found.get(4)).filter(|_| found.get(3).is_none())?;
    number.as_str().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_says_so_gives_a_rank() {
        for path in ["out/1/rank.07/stderr", "rank7.log", "a/job-12_RANK_7.err.gz", "o.prterun-n1-99@1.7.err"] {
            assert_eq!(rank(path), Some(7), "{path}");
        }
        for path in ["slurm-7.out", "ranks7.log", "local_rank7.log", "a.node-rank-7", "crank7", "rank7/job.log", ""] {
            assert_eq!(rank(path), None, "{path}");
        }
    }
}
