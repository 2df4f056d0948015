// Files for the next message: chosen, pasted or dropped.

import { request, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { icon, iconButton } from "../core/icons.js";
import { language, t } from "../core/language.js";

/** @import { Attachment } from "./draft.js" */
/** @import { Outbox } from "./outbox.js" */

/** These are dsh's own limits. */
const MAX_BYTES = 24_000_000;
const MAX_FILES = 20;

/** @param {number} bytes */
function size(bytes) {
  const [unit, per] = bytes >= 1e6 ? ["megabyte", 1e6] : ["kilobyte", 1e3];
  const format = new Intl.NumberFormat(language, { style: "unit", unit, maximumFractionDigits: 1 });
  return format.format(Math.max(bytes / per, bytes && 0.1));
}

/** @type {(name: string, detail?: string) => HTMLElement} */
const chip = (name, detail) =>
  h(
    "span",
    { class: "file-chip", title: name },
    icon("file"),
    h("span", { class: "clip" }, name),
    detail && h("small", {}, detail),
  );

/** @type {Map<number, Blob>} The images that this page has uploaded and still shows, by id. */
const uploaded = new Map();

/**
 * @param {Outbox} outbox
 * @param {File} file
 */
async function upload({ draft }, file) {
  const { name } = file;
  if (file.size > MAX_BYTES)
    throw new Error(t("{name} is larger than {limit}.", { name, limit: size(MAX_BYTES) }));
  if (draft.content.files.length >= MAX_FILES)
    throw new Error(t("{name} is not attached: a message takes {count} files.", { name, count: MAX_FILES }));
  try {
    // Read first, or a folder or a file that has gone would look like a lost connection.
    const bytes = new Blob([await file.arrayBuffer()]);
    /** @type {Attachment} */
    const stored = await request("POST", `${draft.path}/files?${new URLSearchParams({ name })}`, bytes);
    if (stored.image) uploaded.set(stored.id, file);
    draft.set({ files: [...draft.content.files, stored] });
  } catch (error) {
    throw new Error(t("{name} is not attached: {reason}", { name, reason: messageOf(error) }), {
      cause: error,
    });
  }
}

/** @type {(outbox: Outbox, file: Attachment, alt: string) => HTMLElement} */
function thumbnail({ draft }, { id, name }, alt) {
  const image = h("img", { alt, title: name });
  image.addEventListener("load", () => URL.revokeObjectURL(image.src));
  const load = async () => uploaded.get(id) ?? (await send("GET", `${draft.path}/files/${id}`)).blob();
  // Without its picture, it still shows its text.
  load().then(
    (blob) => (image.src = URL.createObjectURL(blob)),
    () => {},
  );
  return image;
}

/**
 * @param {Outbox} outbox
 * @param {HTMLElement} view Where files may be dropped or pasted.
 * @param {AbortSignal} signal
 */
export function attachments(outbox, view, signal) {
  /** @param {FileList | null | undefined} list */
  function attach(list) {
    for (const file of [...(list ?? [])]) {
      // One after another, so that they keep their order.
      const uploading = Promise.all(outbox.uploads)
        .then(() => upload(outbox, file))
        .catch((error) => outbox.complain(error))
        .finally(() => {
          outbox.uploads.delete(uploading);
          draw();
        });
      outbox.uploads.add(uploading);
    }
    draw();
  }
  const chooser = h("input", { type: "file", multiple: true, hidden: true });
  chooser.addEventListener("change", () => {
    attach(chooser.files);
    chooser.value = "";
  });
  view.addEventListener("paste", (event) => {
    // Cells of a spreadsheet come as a picture too, but are meant as text.
    const { files, types } = event.clipboardData ?? new DataTransfer();
    const isText = types.includes("text/plain") && [...files].every(({ type }) => type.startsWith("image/"));
    if (!files.length || isText) return;
    event.preventDefault();
    attach(files);
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    view.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      view.classList.toggle("dropping", type === "dragover");
      if (type === "drop") attach(event.dataTransfer.files);
    });
  }

  /** @type {(file: Attachment, images: Attachment[]) => HTMLElement} */
  function item(file, images) {
    const number = images.indexOf(file) + 1;
    const label = file.image
      ? t("Remove image {number}", { number })
      : t("Remove {name}", { name: file.name });
    const remove = iconButton("close", label, () => {
      uploaded.delete(file.id);
      outbox.draft.set({ files: outbox.draft.content.files.filter(({ id }) => id !== file.id) });
    });
    const shown = file.image
      ? thumbnail(outbox, file, t("Image {number}", { number }))
      : chip(file.name, size(file.size));
    return h("span", {}, shown, remove);
  }

  const tray = h("div", { class: "tray" });
  let drawn = "";
  function draw() {
    const { files } = outbox.draft.content;
    const isUploading = outbox.uploads.size > 0;
    if (drawn === (drawn = JSON.stringify([files, isUploading]))) return;
    const images = files.filter(({ image }) => image);
    fill(
      tray,
      files.map((file) => item(file, images)),
      isUploading && h("span", { class: "spin", role: "img", "aria-label": t("Attaching…") }),
    );
  }
  outbox.addEventListener("change", draw, { signal });
  draw();
  const label = t("Attach files, of up to {limit} each", { limit: size(MAX_BYTES) });
  return { tray, controls: [iconButton("clip", label, () => chooser.click()), chooser] };
}
