// The visitor's key. It is sent as a header and never as a cookie, so no other site can use it.

/** The service's address, with its root path. */
export const ROOT = new URL("../../", import.meta.url);
const NAME = `linc key ${ROOT.pathname}`;
/** What is kept in this tab under a name that begins so goes with the key. */
export const SESSION_PREFIX = `linc session ${ROOT.pathname} `;
const otherTabs = new BroadcastChannel(NAME);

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
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(SESSION_PREFIX)) sessionStorage.removeItem(name);
  }
}

export function signOutOfEveryTab() {
  signOut();
  otherTabs.postMessage("signed out");
}

export function onSignOutElsewhere(then) {
  otherTabs.addEventListener("message", () => {
    signOut();
    then();
  });
}

/** `access` is the answer of GET /me. */
export const may = (access, role) => !access.key || [role, "manage"].includes(access.key.role);
