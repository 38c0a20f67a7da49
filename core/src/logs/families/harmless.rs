//! Lines that name an error and report none. They come first, so that no other row reads them.

use crate::logs::Library;
use crate::logs::row::{Family, harmless};

pub static FAMILY: Family = Family {
    library: Library::Other,
    prefix: "",
    rows: &[
        // A shell echoes its commands under `set -x`.
        harmless()
            .on(&["+ "], r"^\+{1,3}\x20[a-z./A-Z_][^\n]*")
            .beside(&["+ "])
            .sample("+ trap 'echo FATAL: failed; exit 1' ERR", ""),
        harmless()
            .on(&["PASSED", "... ok"], r"^[^\n]*(\x20PASSED\b|\x20\.\.\.\x20ok$)[^\n]*")
            .beside(&["PASSED", "... ok"])
            .sample("tests/test_ib.py::test_status[IBV_WC_RETRY_EXC_ERR] PASSED [ 66%]", ""),
        // A health check names what it looked for.
        harmless()
            .on(
                &[": no", " none", ": 0", "0 errors"],
                r"^[^\n]*((bus|errors|detected|found|failures)(:|\.\.\.)\x20(no|none)|(errors|count|exceeded|failures):\x200|\x200\x20errors[,.]?(\x20no\x20failures)?)\x20?$",
            )
            .beside(&[": no", " none", ": 0", "0 errors"])
            .sample("GPU has fallen off the bus: no", ""),
        // Programs ask git for their version, wherever they run.
        harmless().on(&["not a git repository"], r"fatal: not a git repository").sample("fatal: not a git repository", ""),
        harmless()
            .on(&["dependency resolver does not"], r"ERROR: pip's dependency resolver")
            .sample("ERROR: pip's dependency resolver does not currently take into account all the packages", ""),
        // TensorFlow and JAX print these at every start.
        harmless()
            .on(&["Unable to register cu"], r"Unable to register cu\w+ factory")
            .sample("E external/local_xla/cuda_dnn.cc:9261] Unable to register cuDNN factory", ""),
    ],
};
