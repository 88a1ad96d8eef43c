// Reads files and imports as JSON, and prints those that do not compile and those that do not exist.

const { spawnSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { resolve } = require("node:path");

function exists(file, module) {
  try {
    createRequire(resolve(file)).resolve(module);
    return true;
  } catch (error) {
    return error.code !== "MODULE_NOT_FOUND"; // a package may offer itself to `import` alone
  }
}

const asked = JSON.parse(readFileSync(0, "utf8"));
const broken = {};
for (const file of asked.files) {
  const { status, stderr } = spawnSync(process.execPath, ["--check", file], { encoding: "utf8" });
  if (status) broken[file] = `${/:(\d+)\n/.exec(stderr)?.[1] ?? 1}: ${/^SyntaxError: (.*)/m.exec(stderr)?.[1]}`;
}
const absent = asked.imports.filter(([file, module]) => !exists(file, module));
console.log(JSON.stringify({ broken, absent }));
