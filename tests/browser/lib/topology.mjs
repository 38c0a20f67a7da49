// What ibnetdiscover would print of a QDR fabric: two spines, three leaves, twelve hosts and a SHARP node.

export const guid = (number) => (0x0200_0009_0000_0000n + BigInt(number)).toString(16).padStart(16, "0");
const node = (kind, lid, description) => ({ kind, lid, description, rows: [] });

function join(near, nearPort, far, farPort, rate = "4xQDR") {
  for (const [from, fromPort, to, toPort] of [
    [near, nearPort, far, farPort],
    [far, farPort, near, nearPort],
  ]) {
    const port = (it, number) => `[${number}]${it.kind === "H" ? `(${guid(it.lid)}) ` : ""}`;
    const own = from.kind === "H" ? `lid ${from.lid} lmc 0 ` : "";
    const plug = `"${to.kind}-${guid(to.lid)}"${port(to, toPort)}`;
    from.rows.push(`${port(from, fromPort)}\t${plug}\t\t# ${own}"${to.description}" lid ${to.lid} ${rate}`);
  }
}

function record({ kind, lid, description, rows }) {
  const [id, name] = [guid(lid), `"${kind}-${guid(lid)}"\t\t# "${description}"`];
  const head =
    kind === "S"
      ? `switchguid=0x${id}(${id})\nSwitch\t36 ${name} base port 0 lid ${lid} lmc 0`
      : `caguid=0x${id}\nCa\t1 ${name}`;
  return [`vendid=0x2c9\ndevid=0x0\nsysimgguid=0x${id}`, head, ...rows, "\n"].join("\n");
}

/** node7's link is at DDR. The map gives the leaves their names. */
export function smallFabric(leafNames) {
  const spines = [1, 2].map((lid) => node("S", lid, `spine${lid}`));
  const leaves = [3, 4, 5].map((lid) => node("S", lid, "Infiniscale-IV Mellanox Technologies"));
  const hosts = Array.from({ length: 12 }, (_, index) => node("H", 11 + index, `node${index + 1} HCA-1`));
  const sharp = node("H", 30, "Mellanox Technologies Aggregation Node");
  hosts.forEach((host, at) => join(host, 1, leaves[at >> 2], 1 + (at % 4), at === 6 ? "4xDDR" : "4xQDR"));
  leaves.forEach((leaf, at) => spines.forEach((spine, up) => join(leaf, 19 + up, spine, 1 + at)));
  join(sharp, 1, spines[0], 36);
  const files = {
    "f.topo": [...spines, ...leaves, ...hosts, sharp].map(record).join(""),
    names: leaves.map((leaf, at) => `0x${guid(leaf.lid)} "${leafNames[at]}"\n`).join(""),
  };
  return [["--topology", "f.topo", "--node-name-map", "names"], files];
}
