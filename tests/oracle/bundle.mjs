// Finds the gateway's functions in an installed package, whose file names and export names are generated.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";

const TAIL_BYTES = 1 << 16;

function exportsOf(file) {
  const descriptor = fs.openSync(file);
  const { size } = fs.fstatSync(descriptor);
  const tail = Buffer.allocUnsafe(Math.min(size, TAIL_BYTES));
  fs.readSync(descriptor, tail, 0, tail.length, size - tail.length);
  fs.closeSync(descriptor);
  const start = tail.lastIndexOf("\nexport {");
  return start < 0 ? "" : tail.toString("latin1", start);
}

export class Bundle {
  #files;
  #found = new Map();

  constructor(folder) {
    const dist = path.join(folder, "dist");
    const files = fs.readdirSync(dist).filter((name) => /\.m?js$/.test(name)).sort();
    this.#files = files.map((name) => ({ name, file: path.join(dist, name), list: exportsOf(path.join(dist, name)) }));
  }

  // Undefined if this release has none. Of several, the one in a file whose name matches `prefer`.
  async optional(name, prefer = /^/) {
    if (!this.#found.has(name)) {
      const exported = new RegExp(`[ {]${name}(?: as ([\\w$]+))?[, ]`);
      const defined = new RegExp(`^(async )?function ${name}\\(|^const ${name} =`, "m");
      const holders = this.#files.filter(
        ({ file, list }) => list.includes(name) && exported.test(list) && defined.test(fs.readFileSync(file, "utf8")),
      );
      const holder = holders.find((candidate) => prefer.test(candidate.name)) ?? holders[0];
      const module = holder && (await import(pathToFileURL(holder.file)));
      this.#found.set(name, module?.[holder.list.match(exported)[1] ?? name]);
    }
    return this.#found.get(name);
  }

  async get(name, prefer) {
    const found = await this.optional(name, prefer);
    if (!found) throw new Error(`this release does not export ${name}; adapt tests/oracle`);
    return found;
  }
}
