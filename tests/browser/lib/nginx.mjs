// A real nginx on loopback, with a certificate of its own and the `location` block that the manual gives.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import path from "node:path";
import { PROJECT, scratch, start } from "./site.mjs";

const LOCATION = readFileSync(path.join(PROJECT, "docs/security.md"), "utf8").match(/location \/watch\/ {[^}]+}/)[0];
const CERTIFY = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy -keyout key -out cert
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE`;

/** nginx cannot be asked to choose one. */
export async function freePort() {
  const holder = createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  const { port } = holder.address();
  await once(holder.close(), "close");
  return port;
}

/** Offers `upstream` under /watch. With a slash at the end of `upstream`, nginx strips the prefix. */
export async function proxy(port, upstream) {
  const folder = mkdtempSync(path.join(scratch, "nginx-"));
  execFileSync("openssl", CERTIFY.split(/\s+/), { cwd: folder, stdio: "pipe" });
  const spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const config = `daemon off; master_process off; pid pid; error_log stderr debug; events {}
    http {
      access_log off; error_log stderr; ${spools.join(" ")}
      server {
        listen 127.0.0.1:${port} ssl; ssl_certificate cert; ssl_certificate_key key;
        location / { return 404; }
        ${LOCATION.replace("http://127.0.0.1:9470", upstream)}
      }
    }`;
  writeFileSync(path.join(folder, "nginx.conf"), config);
  await start("/usr/sbin/nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder, /\[notice\].* nginx\//);
  return { url: `https://127.0.0.1:${port}/watch`, caFile: path.join(folder, "cert") };
}
