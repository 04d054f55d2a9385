// The URLs under which other people and other tabs open this app.
const CLOUD_FRAME_PREFIX = /\/~\/\+\/$/; // Community Cloud frames the app, which it serves there.
const APP_URL = new URL("../../../../", import.meta.url).href.replace(CLOUD_FRAME_PREFIX, "/");

/**
 * Return the absolute form of `url`, which is relative to the app.
 * @param {string} url
 * @param {string} [joinAddress] The app's URL for other machines, if the server knows it.
 */
export function resolvePublicUrl(url, joinAddress = "") {
  const address = joinAddress.includes("://") ? joinAddress : `${location.protocol}//${joinAddress}`;
  return new URL(url, joinAddress ? address.replace(/\/*$/, "/") : APP_URL).href;
}
