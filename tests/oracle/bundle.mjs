// Finds the gateway's functions in an installed package, whose file names and export names are generated.
import fs from "node:fs";
import { registerHooks } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

const TAIL_BYTES = 1 << 16;
// The file with 2026.2.26's session lookup and exec tool loads this optional native package, and neither uses it.
const VOICE_CODEC = "/@snazzah/davey/index.js";
const inserted = new Map();

registerHooks({
  load(url, context, next) {
    if (url.endsWith(VOICE_CODEC)) return { format: "commonjs", source: "", shortCircuit: true };
    return inserted.has(url) ? { format: "module", source: inserted.get(url), shortCircuit: true } : next(url, context);
  },
});

function defines(file, name) {
  return new RegExp(`^(async )?function ${name}\\(|^const ${name} =`, "m").test(fs.readFileSync(file, "utf8"));
}

// Imports a file with one more export.
async function unexported(file, name) {
  const url = `${pathToFileURL(file)}?${name}`;
  inserted.set(url, `${fs.readFileSync(file, "utf8")}\nexport { ${name} as wanted };`);
  return (await import(url)).wanted;
}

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
      const holders = this.#files.filter(
        ({ file, list }) => list.includes(name) && exported.test(list) && defines(file, name),
      );
      const holder = holders.find((candidate) => prefer.test(candidate.name)) ?? holders[0];
      const module = holder && (await import(pathToFileURL(holder.file)));
      this.#found.set(name, module?.[holder.list.match(exported)[1] ?? name]);
    }
    return this.#found.get(name);
  }

  async get(name, prefer) {
    if (!(await this.optional(name, prefer))) {
      const holder = this.#files.find(({ file }) => defines(file, name));
      if (!holder) throw new Error(`this release has no ${name}; adapt tests/oracle`);
      this.#found.set(name, await unexported(holder.file, name));
    }
    return this.#found.get(name);
  }
}
