import { $, button, make, setup } from "./dom.js";
import { drawFields } from "./fields.js";
import { drawTrial } from "./trial.js";
import { same, Workbench } from "./workbench.js";

const { channels: CHANNELS, defaultLocale: DEFAULT } = setup;
const LOCALE = new RegExp(`^${setup.localePattern}$`);
const MARKS = ["error", "missing", "untranslated", "outdated"];
const languageNames = new Intl.DisplayNames(["en"], { type: "language" });
const language = (locale) => languageNames.of(locale);

function fieldsOf(channel, message) {
  if (channel === "sms") return [{ name: "body", label: "Body", lines: 5 }];
  if (channel === "email") {
    const layouts = [...setup.layouts, message.layout].filter(Boolean).map((key) => [key, key]);
    return [
      { name: "subject", label: "Subject" },
      { name: "body", label: "Body", lines: 10 },
      { name: "format", label: "Format", choices: setup.formats },
      { name: "layout", label: "Layout", choices: { "": "Automatic", ...Object.fromEntries(layouts), none: "No layout" } },
      { name: "from", label: "From", hint: "The provider's own address" },
      { name: "reply_to", label: "Reply to", hint: "Shop <help@example.com>" },
    ];
  }
  const data = Object.keys(message.data ?? {});
  return [
    { name: "title", label: "Title" },
    { name: "body", label: "Body", lines: 4 },
    { name: "url", label: "Link" },
    ...data.map((name) => ({ name, label: `Data for the app: ${name}`, under: ["data"], holder: message.data, keepEmpty: true })),
  ];
}

function tab(name, { selected, absent, mark, onclick }) {
  const badge = mark && make("span", { className: `mark ${mark}` }, mark);
  const element = button(name, onclick, absent ? "absent" : "");
  element.append(...(badge ? [" ", badge] : []));
  return Object.assign(element, { role: "tab", ariaSelected: selected });
}

class TemplateEditor extends Workbench {
  confirmed = new Set();

  start() {
    const [locale, channel] = location.hash.slice(1).split("/");
    this.locale = this.locales.includes(locale) ? locale : DEFAULT;
    this.channel = Object.hasOwn(CHANNELS, channel ?? "") ? channel : (this.channelsOf(DEFAULT)[0] ?? "email");
    $("#add-locale")?.addEventListener("submit", (event) => this.addTypedLocale(event));
    $("#add-locale")?.addEventListener("input", (event) => event.target.setCustomValidity(""));
    $("#add-locale")?.removeAttribute("hidden");
    super.start();
  }

  get message() {
    return this.text[this.locale]?.[this.channel];
  }

  get dirty() {
    return super.dirty || this.confirmed.size > 0;
  }

  /** Its own, and those that other templates have. */
  get locales() {
    const expected = Object.keys(this.state.marks).map((name) => name.split("/")[0]);
    return [...new Set([DEFAULT, ...[...Object.keys(this.text), ...expected].sort()])];
  }

  channelsOf(locale) {
    return Object.keys(CHANNELS).filter((channel) => this.text[locale]?.[channel]);
  }

  /** What the server last said of a message, unless it has been edited since. */
  markOf(locale, channel) {
    const name = `${locale}/${channel}`;
    if (!same(this.text[locale]?.[channel], this.saved[locale]?.[channel]) || this.confirmed.has(name)) return null;
    return this.problems.some(({ path }) => path[0] === locale && path[1] === channel) ? "error" : this.state.marks[name];
  }

  show(locale, channel) {
    [this.locale, this.channel] = [locale, channel];
    history.replaceState(null, "", `#${locale}/${channel}`);
    this.redraw();
  }

  reveal([locale, channel = this.channel]) {
    if (locale !== this.locale || channel !== this.channel) this.show(locale, channel);
  }

  drawFields() {
    const { locale, channel, message } = this;
    const placed = (field) => ({ holder: message, path: [locale, channel, ...(field.under ?? []), field.name], ...field });
    drawFields(message ? fieldsOf(channel, message).map(placed) : [], this.typed);
    if (message && setup.mayChange) $("#fields").append(make("p", { className: "actions" }, ...this.removers()));
    $("#variables").hidden = $("#preview").hidden = !message;
    drawTrial(channel, () => this.previewRequest());
  }

  drawStatus() {
    super.drawStatus();
    const localeTab = (locale) => {
      const marks = Object.keys(CHANNELS).map((channel) => this.markOf(locale, channel));
      const mark = MARKS.find((name) => marks.includes(name));
      const onclick = () => this.show(locale, this.channel);
      const element = tab(language(locale), { selected: locale === this.locale, absent: !this.text[locale], mark, onclick });
      element.firstChild.after(" ", make("span", { className: "subtle" }, locale === DEFAULT ? `${locale}, default` : locale));
      return element;
    };
    const channelTab = ([channel, name]) =>
      tab(name, {
        selected: channel === this.channel,
        absent: !this.text[this.locale]?.[channel],
        mark: this.markOf(this.locale, channel),
        onclick: () => this.show(this.locale, channel),
      });
    this.#replaceTabs($("#locales"), this.locales.map(localeTab));
    this.#replaceTabs($("#channels"), Object.entries(CHANNELS).map(channelTab));
    $("#advice").replaceChildren(...this.advice());
  }

  #replaceTabs(list, tabs) {
    const hadFocus = list.contains(document.activeElement);
    list.replaceChildren(...tabs);
    if (hadFocus) list.querySelector("[aria-selected=true]")?.focus();
  }

  *advice() {
    const { locale, channel } = this;
    const [name, source] = [CHANNELS[channel], this.text[DEFAULT]?.[channel]];
    if (!this.message) {
      const why =
        locale === DEFAULT || !source
          ? `This template has no ${name} message.`
          : `There is no ${name} message in ${language(locale)}. Its readers get the closest language that has one, or else ${language(DEFAULT)}.`;
      const target = source ? locale : DEFAULT;
      const add = setup.mayChange && button(`Add ${name} in ${language(target)}`, () => this.add(target, [channel]), "primary");
      yield make("div", { className: "empty" }, make("p", {}, why), add);
      return;
    }
    if (setup.declaredChannels && !setup.declaredChannels.includes(channel)) {
      yield make("p", { className: "notice" }, `${name} is not among this template's channels, so it is sent only when a caller asks for it.`);
    }
    const mark = this.markOf(locale, channel);
    if (mark === "outdated" || mark === "untranslated") {
      const confirm = () => {
        this.confirmed.add(`${locale}/${channel}`);
        this.drawStatus();
      };
      const why = mark === "outdated" ? `The ${language(DEFAULT)} text has changed since this was written. ` : `This is still a copy of the ${language(DEFAULT)} text. `;
      const original = [source?.subject, source?.title, source?.body].filter(Boolean).join("\n\n");
      yield make(
        "div",
        { className: "notice warning" },
        make("p", {}, why, setup.mayChange && button("It is right as it is", confirm, "link")),
        mark === "outdated" && make("pre", { dir: "auto" }, original),
      );
    }
  }

  *removers() {
    const { locale, channel } = this;
    const remover = (what, remove) =>
      button(`Remove ${what}`, () => {
        if (!confirm(`Remove ${what} from the draft?`)) return;
        remove();
        if (locale !== DEFAULT && !this.channelsOf(locale).length) delete this.text[locale];
        this.show(this.locales.includes(locale) ? locale : DEFAULT, channel);
      }, "link");
    if (locale !== DEFAULT) {
      yield remover(`${CHANNELS[channel]} in ${language(locale)}`, () => delete this.text[locale][channel]);
      yield remover(`all ${language(locale)}`, () => delete this.text[locale]);
    } else if (!this.state.liveText[DEFAULT][channel]) {
      // Callers may ask for a channel once it is live, so only then is it there to stay.
      yield remover(`${CHANNELS[channel]} in every language`, () => Object.values(this.text).forEach((own) => delete own[channel]));
    }
  }

  /** Each starts as a copy of the default language's. */
  add(locale, channels) {
    for (const channel of channels) {
      const source = this.text[DEFAULT]?.[channel] ?? (channel === "email" ? { format: "body" } : {});
      (this.text[locale] ??= {})[channel] ??= structuredClone(source);
    }
    this.show(locale, channels.includes(this.channel) ? this.channel : (channels[0] ?? this.channel));
  }

  addTypedLocale(event) {
    event.preventDefault();
    const input = event.target.elements.locale;
    let locale = "";
    try {
      locale = Intl.getCanonicalLocales(input.value.trim().replaceAll("_", "-"))[0];
    } catch {
      // Refused below, like any other tag that does not fit.
    }
    if (!LOCALE.test(locale)) {
      input.setCustomValidity(setup.localeRule);
      return input.reportValidity();
    }
    input.value = "";
    this.add(locale, this.channelsOf(DEFAULT));
  }

  previewRequest() {
    const { locale, channel, message } = this;
    return message && { text: { [locale]: { [channel]: message } }, locale, channel, sample: Number($("#sample").value) };
  }

  extras() {
    return { live: this.state.live, confirmed: [...this.confirmed] };
  }

  stored({ confirmed }) {
    confirmed.forEach((name) => this.confirmed.delete(name));
  }
}

new TemplateEditor().start();
