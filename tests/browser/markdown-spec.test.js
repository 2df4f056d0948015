// The page's elements for every example of the CommonMark specification, against the example's HTML.

import assert from "node:assert/strict";
import { test } from "node:test";
import { required, start } from "./harness.js";
import { box } from "./steps.js";

/** An example is left out if its HTML has a tag, or another piece of markup, that its Markdown has too. */
function passesHtmlThrough({ markdown, html }) {
  return (html.match(/<(\/?[a-z][a-z\d-]*(?![\w:@.+-])|[!?])/gi) ?? []).some((start) => {
    const next = html[html.indexOf(start) + start.length];
    return markdown.includes(start + (/[!?]/.test(start) ? "" : next));
  });
}

/**
 * It runs in a browser, and gives an element's content in a form that is the same for the page and for the
 * specification. These differences are meant: the page's headings are one level lower, an item's words are always a
 * paragraph, an image is a link, only the web and mail are linked to, and code has a caption and colours.
 */
function canonical(root, isPage) {
  const BLOCK = /^(P|H\d|UL|OL|PRE|BLOCKQUOTE|HR)$/;
  const target = (kind, address, title, children) => {
    const isLinked = /^(https?:\/\/|mailto:)/i.test(address);
    return { kind, address: decodeURI(address), title, isLinked, children };
  };
  function ofPage(element) {
    const lines = element.title.split("\n");
    const address = lines.pop();
    const alt = element.querySelector(":scope > .alt");
    const node = target(
      alt ? "IMG" : "A",
      address,
      lines.join("\n"),
      alt ? altText(alt) : childrenOf(element),
    );
    return { ...node, isLinked: element.getAttribute("href") === address };
  }
  const altText = (alt) => alt.textContent.replaceAll("Image: ", "");
  function nodeOf(element) {
    const tag = element.tagName;
    const attribute = (name) => element.getAttribute(name) ?? "";
    if (isPage && element.hasAttribute("title")) return ofPage(element);
    if (tag === "A") return target(tag, attribute("href"), element.title, childrenOf(element));
    if (tag === "IMG") return target(tag, attribute("src"), element.title, element.alt);
    if (tag === "CODE") return { tag, text: element.textContent };
    if (tag === "PRE" || tag === "FIGURE") {
      const code = element.querySelector("code");
      const language = element.querySelector("figcaption")?.textContent ?? code.className.slice(9);
      return { tag: "PRE", language, text: code.textContent };
    }
    if (/^H\d$/.test(tag)) {
      const level = isPage ? element.dataset.level : tag[1];
      return { tag: `H${level}`, children: childrenOf(element) };
    }
    if (tag === "OL") return { tag, start: element.start, children: blocksOf(element) };
    return { tag, children: /^(UL|LI|BLOCKQUOTE)$/.test(tag) ? blocksOf(element) : childrenOf(element) };
  }
  function childrenOf(element) {
    const nodes = [...element.childNodes].map((child) => {
      if (child.nodeType !== Node.TEXT_NODE) return nodeOf(child);
      return !isPage && child.previousSibling?.tagName === "BR" ? child.data.slice(1) : child.data;
    });
    return nodes.filter((node) => node !== "");
  }
  function blocksOf(element) {
    if (isPage) return childrenOf(element);
    const blocks = [];
    let words = null;
    for (const child of [...element.childNodes]) {
      if (BLOCK.test(child.tagName) || child.tagName === "LI") {
        blocks.push(child);
        words = null;
      } else {
        if (!words) blocks.push((words = document.createElement("span")));
        words.append(child);
      }
    }
    return blocks.flatMap((block) => {
      if (block.tagName !== "SPAN") return nodeOf(block);
      if (block.firstChild.data) block.firstChild.data = block.firstChild.data.replace(/^\n/, "");
      if (block.lastChild.data) block.lastChild.data = block.lastChild.data.replace(/\n$/, "");
      const children = childrenOf(block);
      return children.length > 0 ? { tag: "P", children } : [];
    });
  }
  return blocksOf(root);
}

/** The page links bare addresses, which the specification does not. This undoes that. */
function withoutBareLinks([{ tag, children }]) {
  return [{ tag, children: [children.map((child) => child.children?.[0] ?? child).join("")] }];
}

test("the page draws the examples of CommonMark as they are specified, HTML aside", async (t) => {
  const all = required("commonmark-spec").tests.map(({ markdown, html, number }) => {
    return { number, markdown: markdown.replaceAll("→", "\t"), html: html.replaceAll("→", "\t") };
  });
  const examples = all.filter((example) => !passesHtmlThrough(example));
  assert.deepEqual([all.length, all.length - examples.length], [652, 72]);

  const { page, context } = await start(t);
  await box(page).waitFor();
  // The page's policy forbids it to parse HTML, so an empty tab does that.
  const blank = await context.newPage();
  for (const tab of [page, blank]) await tab.evaluate(`globalThis.canonical = ${canonical}`);
  const expected = await blank.evaluate((examples) => {
    const parse = (html) => new DOMParser().parseFromString(html, "text/html").body;
    return examples.map(({ html }) => globalThis.canonical(parse(html), false));
  }, examples);
  const drawn = await page.evaluate(async (examples) => {
    const { Markdown } = await import("/markdown/render.js");
    const { allRendered } = await import("/markdown/requests.js");
    const elements = examples.map(({ markdown }) => new Markdown().show(markdown).element);
    await allRendered();
    return elements.map((element) => globalThis.canonical(element, true));
  }, examples);

  const wrong = examples.flatMap(({ number, markdown, html }, at) => {
    const hasBareAddress = /^<p>[^<]*https?:\/\/[^<]*<\/p>\n$/.test(html);
    const [is, should] = [hasBareAddress ? withoutBareLinks(drawn[at]) : drawn[at], expected[at]].map((it) =>
      JSON.stringify(it),
    );
    return is === should ? [] : { number, markdown, is, should };
  });
  assert.deepEqual(wrong, []);
  t.diagnostic(`${examples.length} of ${all.length} examples agree; the others pass HTML through`);
});
