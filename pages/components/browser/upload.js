// Sends files that are chosen, dropped or photographed. See pages/server/transfers.py.
import { startCamera } from "./camera.js";

const MB = 2 ** 20;
const MARKUP = `
  <div class="uploader">
    <input type="file" hidden><button></button><small></small><progress max="1" hidden></progress>
  </div>
  <p class="upload-error" role="alert"></p>`;

/**
 * @typedef {object} UploadData
 * @property {string} name
 * @property {string} label
 * @property {string} hint
 * @property {string} errorNote
 * @property {boolean} isMultiple
 * @property {boolean} isCamera
 * @property {number} maxFileMb
 * @property {number} maxTotalMb
 * @property {number | null} progress Of the processing on the server, or null if there is none.
 */

/** @type {WeakMap<HTMLElement, Uploader>} */
const uploaders = new WeakMap();

/**
 * @param {import("./types.js").Root} root
 * @param {import("./types.js").Component<UploadData>} component
 */
export default function renderUploader(root, { data, client }) {
  const uploader = uploaders.get(root) ?? new Uploader(root, data, client);
  uploaders.set(root, uploader);
  uploader.update(data);
}

class Uploader {
  /** @type {Promise<unknown>} Uploads go one at a time, so the last one chosen is the last applied. */
  #queue = Promise.resolve();

  /**
   * @param {HTMLElement} root
   * @param {UploadData} data
   * @param {import("./types.js").Client} client
   */
  constructor(root, data, client) {
    root.innerHTML = MARKUP;
    this.data = data;
    this.client = client;
    this.hint = /** @type {HTMLElement} */ (root.querySelector("small"));
    this.bar = /** @type {HTMLProgressElement} */ (root.querySelector("progress"));
    this.error = /** @type {HTMLElement} */ (root.querySelector("p"));
    const input = /** @type {HTMLInputElement} */ (root.querySelector("input"));
    const button = /** @type {HTMLButtonElement} */ (root.querySelector("button"));
    button.append(Object.assign(document.createElement("span"), { textContent: data.label }));
    input.multiple = data.isMultiple;
    input.onchange = () => {
      this.enqueue([...(input.files ?? [])]);
      input.value = ""; // So that the same file can be chosen again.
    };
    root.ondragover = (event) => event.preventDefault();
    root.ondrop = (event) => {
      event.preventDefault();
      this.enqueue([...(event.dataTransfer?.files ?? [])].slice(0, data.isMultiple ? undefined : 1));
    };
    const takePhoto = data.isCamera && startCamera(root, (message) => (this.error.textContent = message));
    button.onclick = async () => (takePhoto ? this.enqueue(await takePhoto()) : input.click());
  }

  /** @param {UploadData} data */
  update(data) {
    this.data = data;
    if (this.bar.hidden) this.hint.textContent = data.hint;
    else if (data.progress !== null) this.#showProgress("Reading", data.progress);
  }

  /** @param {File[]} files */
  enqueue(files) {
    if (files.length) this.#queue = this.#queue.then(() => this.#upload(files));
  }

  /** @param {File[]} files */
  async #upload(files) {
    this.error.textContent = "";
    try {
      this.#checkSizes(files);
      this.#showProgress("Uploading", 0);
      const manifest = `${JSON.stringify(files.map(({ name, size }) => [name, size]))}\n`;
      await this.client.upload(this.data.name, new Blob([manifest, ...files]), (fraction) => this.#showProgress("Uploading", fraction));
      this.client.requestRerun();
    } catch (error) {
      this.error.textContent = `${error instanceof Error ? error.message : String(error)} ${this.data.errorNote}`.trim();
    }
    this.bar.hidden = true;
    this.hint.textContent = this.data.hint;
  }

  /** @param {File[]} files */
  #checkSizes(files) {
    const { maxFileMb, maxTotalMb } = this.data;
    const large = files.find(({ size }) => size > maxFileMb * MB);
    if (large) throw new Error(`${large.name} has ${(large.size / MB).toFixed(1)} MB, and the limit is ${maxFileMb} MB. Use a smaller file.`);
    const totalBytes = files.reduce((sum, { size }) => sum + size, 0);
    if (totalBytes > maxTotalMb * MB) throw new Error(`Together, uploads may have ${maxTotalMb} MB. Add fewer at a time.`);
  }

  /**
   * @param {string} activity
   * @param {number} fraction
   */
  #showProgress(activity, fraction) {
    this.hint.textContent = `${activity}…`;
    Object.assign(this.bar, { hidden: false, value: fraction });
  }
}
