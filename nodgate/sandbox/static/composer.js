// A message box. A draft belongs to one person in one place, and waits there for their return.

const encoded = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export class Composer {
  #drafts = new Map();
  #draft = { text: "", files: [] };

  // `send(message)` resolves to nothing if the message was not posted.
  constructor(form, send) {
    this.box = form.querySelector("textarea");
    this.picker = form.querySelector("input");
    this.box.addEventListener("input", () => (this.#draft.text = this.box.value));
    this.box.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    });
    this.picker.addEventListener("change", () => this.#change({ files: [...this.picker.files] }));
    this.picker.addEventListener("cancel", () => this.#change({ files: [] }));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit(send);
    });
  }

  moveTo(place) {
    const key = JSON.stringify(place);
    if (!this.#drafts.has(key)) this.#drafts.set(key, { place, text: "", files: [] });
    if (this.#draft === this.#drafts.get(key)) return;
    this.#draft = this.#drafts.get(key);
    this.#change({});
  }

  offer(text) {
    this.#change({ text: this.#draft.text || text });
    this.box.focus();
  }

  #change(fields) {
    const { text, files } = Object.assign(this.#draft, fields);
    this.box.value = text;
    this.picker.value = "";
    const { dataset } = this.picker.parentElement;
    if (files.length) dataset.names = files.map((file) => file.name).join(", ");
    else delete dataset.names;
  }

  async #submit(send) {
    const draft = this.#draft;
    const { place, text, files } = draft;
    if (!(text.trim() || files.length)) return;
    this.#change({ text: "", files: [] });
    const uploads = await Promise.all(files.map(encoded));
    if (await send({ ...place, text: text.trim(), files: uploads })) return;
    Object.assign(draft, { text: draft.text || text, files });
    this.#change({});
  }
}
