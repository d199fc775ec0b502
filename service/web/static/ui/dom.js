// Makes elements. A string always becomes a text node, never markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, classes, attributes, children) {
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) {
      node.setAttribute(name, value);
    }
  }
  node.append(...present(children));
  return node;
}

const maker = (create) => (selector, ...rest) => {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return build(create(tag), classes, attributes, rest);
};

/** `h("p.note", { id: "a" }, "text", child)`. The attributes may be left out. */
export const h = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

export const fill = (node, ...children) => node.replaceChildren(...present(children));

let lastId = 0;
export const newId = () => `id-${++lastId}`;

/** For screen readers. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
