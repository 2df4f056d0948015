// The page in Chinese: the table against the sources, and a walk through every view.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { call, required, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button } from "./steps.js";

const PLUGINS = fileURLToPath(new URL("../../plugins", import.meta.url));
const PAGE_FOLDERS = ["front-ends/web/page", "front-ends/web-panes/js"];
const PLACE = /\{\w+\}/g;
/** The only call whose text is no literal: `plural` hands on one of its own. */
const NOT_LITERAL = ["front-ends/web/page/core/language.js: english"];
/** dsh puts some of its texts together at these words and signs. */
const JOINTS = [
  / outside the sandbox|^Yes, and always for |, in sessions in |^You are asked because /,
  /^ files? |(?:new )?folder $|[.:/?()]/,
];

const anyOf = (patterns, flags) => new RegExp(patterns.map(({ source }) => source).join("|"), flags);
const read = (file) => fs.readFileSync(path.join(PLUGINS, file), "utf8");

// No package.json tells Node that the page's files are modules.
const table = encodeURIComponent(read("front-ends/web/page/core/strings.js"));
const { CHINESE, FROM_SERVER } = await import(`data:text/javascript,${table}`);

function filesIn(folder, ending) {
  const names = fs.readdirSync(path.join(PLUGINS, folder), { recursive: true });
  return names.filter((name) => name.endsWith(ending)).map((name) => path.join(folder, name));
}

/** The texts that the page's code looks up, and the arguments that are no literals. */
function textsOfPage() {
  const ts = required("typescript");
  const literals = new Set();
  const others = [];
  for (const file of PAGE_FOLDERS.flatMap((folder) => filesIn(folder, ".js"))) {
    const visit = (node) => {
      ts.forEachChild(node, visit);
      if (!ts.isCallExpression(node)) return;
      // Both `t(…)` and `ui.t(…)`.
      const { text: name } = node.expression.name ?? node.expression;
      if (name !== "t" && name !== "plural") return;
      const text = node.arguments[name === "t" ? 0 : 2];
      if (ts.isStringLiteralLike(text)) literals.add(text.text);
      else others.push(`${file}: ${text.getText()}`);
    };
    visit(ts.createSourceFile(file, read(file), ts.ScriptTarget.Latest, true));
  }
  return { literals, others };
}

test("the table has every text of the page and no other, each with its places", () => {
  const { literals, others } = textsOfPage();
  const missing = [...literals].filter((text) => !Object.hasOwn(CHINESE, text));
  const unused = Object.keys(CHINESE).filter((text) => !literals.has(text));
  assert.deepEqual({ missing, unused, others }, { missing: [], unused: [], others: NOT_LITERAL });

  const placesOf = (text) => new Set(text.match(PLACE));
  for (const [english, chinese] of [CHINESE, FROM_SERVER].flatMap(Object.entries))
    assert.deepEqual(placesOf(chinese), placesOf(english), english);
});

test("the plugins still send each text that the table has for them", () => {
  // A Rust string goes on after a backslash at the end of a line.
  const sources = filesIn(".", ".rs")
    .map(read)
    .join("\n")
    .replace(/\\\n\s*/g, "");
  const piecesOf = (text) => text.split(PLACE).flatMap((part) => part.split(anyOf(JOINTS)));
  const isSent = (text) => piecesOf(text).every((piece) => sources.includes(piece));
  const unsent = Object.keys(FROM_SERVER).filter((text) => !isSent(text));
  assert.deepEqual(unsent, []);
});

/** Names that stay as they are. */
const NAMES = [
  /dsh|token|shell|MCP|API|URL|SHA-256|\bMB\b|TOML|Markdown|Claude Code|AGENTS\.md|Chat Completions/,
  /\b(Ctrl|Alt|Shift|Enter|Esc|Tab)\b/,
  // Modes, presets, tools and the workspace.
  /\b(standard|minimal|code|creator|read-only|careful|default|auto|full-access|bash|echo|npx|work|true)\b/,
  /(deepseek|claude|openai|anthropic|gemini|ollama|azure|groq|kimi|minimax|mistral|openrouter|qwen|together)[\w-]*/,
  /Responses|GLM|llama\.cpp|LM Studio|vLLM|xAI|Z\.ai/,
  // Paths, variables, settings and events.
  /[\w:.]*\/[\w./-]+|\b\w+([_.]\w+)+/,
  // Examples in empty fields, and a stop reason as the log has it.
  /^git push|^notes@|^KEY=VALUE$|^end$/,
];

/** What the page shows or reads out, but for code and what `except` selects. It runs in the page. */
function shownTexts(except) {
  const texts = [];
  for (const element of document.body.querySelectorAll("*")) {
    if (!element.checkVisibility() || element.closest(except)) continue;
    const own = [...element.childNodes].filter((node) => node instanceof Text).map((node) => node.data);
    texts.push(...own, ...["aria-label", "title", "placeholder"].map((name) => element.getAttribute(name)));
  }
  return [document.title, ...texts.filter(Boolean)];
}

/** Fails if an English word is left. `foreign` selects plugins' data, and what they say of themselves. */
async function isChinese(page, ...foreign) {
  const texts = await page.evaluate(shownTexts, ["code", "pre", ...foreign].join());
  const english = texts.filter((text) => /[a-z]{2}/i.test(text.replace(anyOf(NAMES, "gi"), "")));
  assert.deepEqual([...new Set(english)], []);
}

test("a Chinese browser gets a chat with an approval, and every view, in Chinese", async (t) => {
  const { page, work } = await start(t, {
    view: { locale: "zh-CN" },
    script: [call("bash", { command: "echo 你好 > 问候" }), "写好了。", "Yes, once"],
  });
  const box = page.getByRole("textbox", { name: "消息", exact: true });
  const visit = (name) => page.getByRole("link", { name, exact: true }).click();
  const sees = (text) => page.getByText(text).first().waitFor();
  await sees("今天想做点什么？");
  assert.equal(await page.locator("html").getAttribute("lang"), "zh-Hans");

  await box.fill("/");
  await sees("列出命令");
  // A skill's description is written for the model.
  const untranslated = page
    .getByRole("option")
    .filter({ hasNotText: /[一-鿿]/ })
    .locator("code");
  assert.deepEqual(await untranslated.allInnerTexts(), ["/docx", "/dsh-plugin", "/pdf", "/pptx", "/xlsx"]);
  await box.fill("");
  for (const [menu, item] of [
    [/^模式：/, "standard"],
    [/^权限：/, "careful"],
  ]) {
    await button(page, menu).click();
    await page.getByRole("menu").waitFor();
    await isChinese(page);
    await page.getByRole("menu").getByText(item).click();
  }

  await box.fill("写一句问候");
  await box.press("Enter");
  await sees("运行此命令？");
  await sees(`在 ${work} 的会话中，始终允许与此完全相同的命令`);
  await isChinese(page);
  await looksRight(page, "chinese-approval");
  await button(page, "允许一次").click();
  await sees("第 1 轮 ·");

  await button(page, /已更改 1 个文件/).click();
  const pane = page.getByRole("complementary", { name: "侧面板" });
  for (const [name, text] of [
    ["更改", "你好"],
    ["文件", "问候"],
    ["后台任务", "没有正在运行的任务。"],
  ]) {
    await button(pane, name).click();
    await pane.getByText(text).last().waitFor();
    await isChinese(page);
  }
  await button(page, "关闭侧面板").click();

  await visit("轨迹");
  await page.getByRole("treeitem").getByText("写好了。").click();
  await page.getByText("停止原因").waitFor();
  await isChinese(page, "[data-kind=other] .trajectory-summary");

  // What a user or a model says stays as it is, though the table has the same words.
  await visit("对话");
  await box.fill("New chat");
  await box.press("Enter");
  await sees("第 2 轮 ·");
  assert.match(await page.getByRole("region", { name: "对话内容" }).innerText(), /New chat[^]*Yes, once/);

  await visit("设置");
  await sees("常用设置");
  await isChinese(page, ".settings-about > p", ".settings-group > summary", "[aria-label$=persona] p");
  for (const [name, text] of [
    ["MCP 服务器", "暂无 MCP 服务器。"],
    ["权限", "暂无已保存的规则。"],
  ]) {
    await button(page, name).click();
    await sees(text);
    await isChinese(page);
  }

  await visit("模型");
  await sees("已配置");
  await isChinese(page);

  await visit("插件");
  await sees("一切皆插件");
  await isChinese(page, "svg", "button:has(.plugins-id)");

  await visit("插件包");
  await sees("尚未安装任何插件包。");
  await isChinese(page);
});
