//! A private CA, made with openssl.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub const CURRENT: [u32; 2] = [2020, 2120];
const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
const CONFIG: &str = "[ca]\ndefault_ca = own\n[own]\ndatabase = index\nnew_certs_dir = .\nrand_serial = yes\n\
    default_md = sha256\ncopy_extensions = copy\npolicy = any\n[any]\ncommonName = supplied\n";

pub struct Authority(TempDir);

/// The files' paths.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Pair {
    pub fn flags(&self) -> [&str; 4] {
        ["--tls-cert", &self.certificate, "--tls-key", &self.key]
    }
}

impl Authority {
    pub fn new(name: &str) -> Authority {
        let authority = Authority(TempDir::new().unwrap());
        fs::write(authority.path("config"), CONFIG).unwrap();
        fs::write(authority.path("index"), "").unwrap();
        authority.openssl(&format!("req -x509 {NEW_KEY} -subj /CN={name} -keyout ca.key -out ca.crt"));
        authority
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self) -> String {
        self.pair("ca").certificate
    }

    pub fn pair(&self, name: &str) -> Pair {
        let path = |kind| self.path(name).with_extension(kind).display().to_string();
        Pair { certificate: path("crt"), key: path("key") }
    }

    /// Valid from the start of one year to that of the other.
    pub fn issue(&self, name: &str, alternative_name: &str, [from, to]: [u32; 2]) -> Pair {
        self.openssl(&format!(
            "req {NEW_KEY} -subj /CN={name} -addext subjectAltName={alternative_name} -keyout {name}.key -out request"
        ));
        self.openssl(&format!(
            "ca -batch -config config -cert ca.crt -keyfile ca.key -in request -out {name}.crt \
             -startdate {from}0101000000Z -enddate {to}0101000000Z"
        ));
        self.pair(name)
    }

    fn openssl(&self, line: &str) {
        let output = Command::new("openssl").args(line.split(' ')).current_dir(&self.0).output();
        let output = output.expect("cannot start openssl: run scripts/install test");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
