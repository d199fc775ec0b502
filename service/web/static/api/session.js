// The visitor's key. It is sent as a header and never as a cookie, so no other site can use it.

/** The service's address, with its root path. */
export const ROOT = new URL("../../", import.meta.url);
const NAME = `linc key ${ROOT.pathname}`;

export const storedKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

/** Without the quotes, spaces and unseen marks that mail and word processors put around it. */
export function cleanKey(pasted) {
  const padding = /^[\s\p{Cf}\p{Quotation_Mark}`]+|[\s\p{Cf}\p{Quotation_Mark}`]+$/gu;
  return pasted.replace(padding, "").replace(/^Bearer\s+/i, "");
}

/** Any other character cannot go into a header. */
export const couldBeKey = (key) => /^[!-~]+$/.test(key);

export function signIn(key, lasting) {
  signOut();
  (lasting ? localStorage : sessionStorage).setItem(NAME, key);
}

export function signOut() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

/** `access` is the answer of GET /me. */
export const may = (access, role) => !access.key || [role, "manage"].includes(access.key.role);
