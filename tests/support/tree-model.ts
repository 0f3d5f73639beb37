/**
 * The access rules and the tree, written for clarity and sharing no code with Currant. Each
 * operation returns what the caller should be told: a value, or an error code.
 */

/** Conditions in CEL, each with its meaning. */
export const CONDITIONS = {
  "node.created_by == auth.user_id": (node, user) =>
    user !== "anonymous" && node.created_by === user,
  "node.price < 3": ({ properties: { price } }) => price !== undefined && price < 3,
  "node.color == 'red' || auth.is_anonymous": (node, user) =>
    node.properties.color === "red" || user === "anonymous",
  "node.price in [1, 2] && 'blue' == node.color": ({ properties: { price, color } }) =>
    [1, 2].includes(price) && color === "blue",
  "node.memo.contains('fox') || node.name == 'a'": ({ properties: { memo }, path }) =>
    memo?.includes("fox") === true || nameOf(path) === "a",
};

const split = (path) => path.split("/").filter(Boolean);
export const parentOf = (path) => `/${split(path).slice(0, -1).join("/")}`;
export const nameOf = (path) => split(path).at(-1);
const join = (parent, name) => `/${[...split(parent), name].join("/")}`;
const within = (path, root) => `${path}/`.startsWith(`${root}/`);
const ascending = (a, b) => a < b ? -1 : a > b ? 1 : 0;
const only = (properties, keep) =>
  Object.fromEntries(Object.entries(properties).filter(([key]) => keep(key)));

function matches([head, ...rest], names) {
  if (head === undefined) return names.length === 0;
  if (head === "**" && matches(rest, names)) return true;
  if (names.length === 0) return false;
  if (head === "**") return matches([head, ...rest], names.slice(1));
  const fits = new RegExp(`^${head.replace("*", ".*").replace("?", ".")}$`).test(names[0]);
  return fits && matches(rest, names.slice(1));
}

const score = ({ path }) =>
  split(path).reduce((sum, s) => sum + (s === "**" ? 1 : /[*?]/.test(s) ? 10 : 100), 0);

const TESTS = {
  eq: (value, wanted) => value === wanted,
  ne: (value, wanted) => value !== wanted,
  lt: (value, wanted) => typeof value === typeof wanted && value < wanted,
  gte: (value, wanted) => typeof value === typeof wanted && value >= wanted,
};

export class TreeModel {
  /** Siblings stand in this list in their editorial order. */
  nodes = [];

  /** `grants` holds each user's permissions. The user `system` needs none. */
  constructor(grants) {
    this.grants = grants;
  }

  /** Undefined if `user` may not, and otherwise a test of which fields are covered. */
  may(user, operation, node) {
    if (!node) return undefined;
    if (user === "system") return () => true;
    const holding = this.grants[user].filter((grant) =>
      grant.operations.includes(operation) && matches(split(grant.path), split(node.path)) &&
      (grant.node_types?.includes(node.node_type) ?? true) &&
      (!grant.condition || CONDITIONS[grant.condition](node, user))
    );
    if (holding.length === 0) return undefined;
    const best = Math.max(...holding.map(score));
    return (key) =>
      holding.some((grant) =>
        score(grant) === best && (grant.fields?.includes(key) ?? true) &&
        !grant.except_fields?.includes(key)
      );
  }

  at(path) {
    return this.nodes.find((node) => node.path === path);
  }

  children(user, path) {
    return this.nodes.filter((node) =>
      parentOf(node.path) === path && this.may(user, "read", node)
    );
  }

  view(user, node, shows = this.may(user, "read", node)) {
    const has_children = this.children(user, node.path).length > 0;
    return { ...node, properties: only(node.properties, shows), has_children };
  }

  get(user, { path }) {
    return this.may(user, "read", this.at(path))
      ? this.view(user, this.at(path))
      : "NODE_NOT_FOUND";
  }

  #vacancy(path) {
    if (parentOf(path) !== "/" && !this.at(parentOf(path))) return "NODE_NOT_FOUND";
    if (this.at(path)) return "NODE_ALREADY_EXISTS";
  }

  create(user, { parent, name, node_type, properties }) {
    const node = { path: join(parent, name), node_type, properties, version: 1, created_by: user };
    const [writes, reads] = [this.may(user, "create", node), this.may(user, "read", node)];
    if (!writes || Object.keys(properties).some((key) => !writes(key) || reads?.(key) === false)) {
      return "FORBIDDEN";
    }
    const fault = this.#vacancy(node.path);
    if (fault) return fault;
    this.nodes.push(node);
    return this.view(user, node, () => true);
  }

  update(user, { path, properties, replace }) {
    const node = this.at(path);
    const [reads, writes] = [this.may(user, "read", node), this.may(user, "update", node)];
    if (!reads) return "NODE_NOT_FOUND";
    if (!writes || !Object.keys(properties).every(reads)) return "FORBIDDEN";
    const kept = only(node.properties, (key) => !replace || !reads(key) || !writes(key));
    const merged = only({ ...kept, ...properties }, (key) => properties[key] !== null);
    const after = { ...node, properties: merged, version: node.version + 1 };
    const stillWrites = this.may(user, "update", after);
    const changed = Object.keys({ ...node.properties, ...merged })
      .filter((key) => node.properties[key] !== merged[key]);
    if (!stillWrites || !changed.every((key) => writes(key) && stillWrites(key))) {
      return "FORBIDDEN";
    }
    Object.assign(node, after);
    return this.view(user, node, this.may(user, "read", node) ?? reads);
  }

  delete(user, { path }) {
    if (!this.may(user, "read", this.at(path))) return "NODE_NOT_FOUND";
    const subtree = this.nodes.filter((node) => within(node.path, path));
    if (!subtree.every((node) => this.may(user, "read", node) && this.may(user, "delete", node))) {
      return "FORBIDDEN";
    }
    this.nodes = this.nodes.filter((node) => !subtree.includes(node));
    return { path, count: subtree.length };
  }

  move(user, { path, parent, name = nameOf(path) }) {
    const [root, target] = [this.at(path), join(parent, name)];
    if (!this.may(user, "read", root)) return "NODE_NOT_FOUND";
    if (!this.may(user, "update", root)) return "FORBIDDEN";
    if (target === path) return this.view(user, root);
    if (within(target, path)) return "VALIDATION_FAILED";
    const moved = (node) => ({ ...node, path: target + node.path.slice(path.length) });
    const allowed = (node) => {
      const [reads, willRead] = [node, moved(node)].map((n) => this.may(user, "read", n));
      return reads && this.may(user, "update", node) && this.may(user, "update", moved(node)) &&
        Object.keys(node.properties).every((key) => reads(key) || !willRead?.(key));
    };
    if (!allowed(root)) return "FORBIDDEN";
    const fault = this.#vacancy(target);
    if (fault) return fault;
    const subtree = this.nodes.filter((node) => within(node.path, path));
    if (!subtree.every(allowed)) return "FORBIDDEN";
    const reads = this.may(user, "read", root);
    for (const node of subtree) Object.assign(node, moved(node));
    root.version++;
    this.nodes = [...this.nodes.filter((node) => node !== root), root];
    const nowReads = this.may(user, "read", root);
    return this.view(user, root, (key) => reads(key) && nowReads?.(key) !== false);
  }

  reorder(user, { path, placement }) {
    const node = this.at(path);
    if (!this.may(user, "read", node)) return "NODE_NOT_FOUND";
    if (!this.may(user, "update", node)) return "FORBIDDEN";
    const siblings = this.children(user, parentOf(path)).filter((other) => other !== node);
    const name = placement.before ?? placement.after;
    if (name === nameOf(path)) return "VALIDATION_FAILED";
    const anchor = name
      ? siblings.find((n) => nameOf(n.path) === name)
      : siblings[placement.position];
    if (name && !anchor) return "NODE_NOT_FOUND";
    this.nodes = this.nodes.filter((other) => other !== node);
    const index = anchor ? this.nodes.indexOf(anchor) + (placement.after ? 1 : 0) : Infinity;
    this.nodes.splice(index, 0, node);
    return this.children(user, parentOf(path)).indexOf(node);
  }

  /** The pages of a query. Each is full but the last. */
  query(user, { parent_path, node_type, where = {}, order_by, limit }) {
    const byPath = (a, b) => ascending(a.path, b.path);
    let nodes = this.nodes.filter((node) => this.may(user, "read", node)).sort(byPath);
    if (parent_path) {
      nodes = this.children(user, parent_path);
      const known = parent_path === "/" || this.may(user, "read", this.at(parent_path));
      if (!known && nodes.length === 0) return "NODE_NOT_FOUND";
    }
    const passes = (node, [key, test]) =>
      this.may(user, "read", node)(key) &&
      Object.entries(test).every(([op, wanted]) => TESTS[op](node.properties[key], wanted));
    let views = nodes.filter((node) => !node_type || node.node_type === node_type)
      .filter((node) => Object.entries(where).every((entry) => passes(node, entry)))
      .map((node) => this.view(user, node));
    if (order_by) {
      const [key, sign] = order_by[0] === "-" ? [order_by.slice(1), -1] : [order_by, 1];
      const has = (view) => key in view.properties;
      const byValue = (a, b) => sign * ascending(a.properties[key], b.properties[key]);
      views = [...views.filter(has).sort(byPath).sort(byValue), ...views.filter((v) => !has(v))];
    }
    const count = Math.max(1, Math.ceil(views.length / limit));
    return Array.from(
      { length: count },
      (_, page) => views.slice(page * limit, (page + 1) * limit),
    );
  }

  search(user, { words }) {
    const wordsOf = (node) => Object.values(this.view(user, node).properties).join(" ").split(" ");
    return this.nodes
      .filter((node) =>
        this.may(user, "read", node) && words.every((w) => wordsOf(node).includes(w))
      )
      .map(({ path }) => path).sort();
  }
}
