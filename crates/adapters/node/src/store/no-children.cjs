// Loaded before a manager that has no need of another process while it fetches. Berry starts one for a git or `exec:`
// dependency, however deep in a local package that is asked for, and no setting of its own forbids that.
const children = require("child_process");

/** @returns {never} */
function refuse() {
  console.error("A git or exec: dependency would run code beside the registry, which codegenie does not allow.");
  process.exit(1);
}

children.ChildProcess.prototype.spawn = refuse;
Object.assign(children, { spawnSync: refuse, execSync: refuse, execFileSync: refuse });
