// The page, used as a person would use it, under a sub-path and on the real model.

import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { askPage, loadPage, press } from "../../scripts/page.ts";
import { test } from "./fixtures.ts";

const SOON = { timeout: 40_000 };

async function writeFolder(files: Record<string, string>): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "weftlm-notes-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  return folder;
}

async function pick(page: Page, button: string, path: string) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, button)]);
  await chooser.setFiles(path);
}

async function openBlock(page: Page, search: string, id: string) {
  await page.getByLabel("Search the notes").fill(search);
  await page.locator(".over").getByRole("button", { name: id, exact: true }).click();
  await page.getByLabel("Search the notes").fill("");
}

const textOf = (page: Page, selector: string) =>
  expect.poll(() => page.locator(selector).last().textContent(), SOON);
const openTab = (page: Page, name: string) => page.getByRole("tab", { name }).click();

test("a visitor asks, edits a note, adds a fact and reloads, and nothing leaves the page", async ({
  page,
  site,
  realModel,
}) => {
  const requests: string[] = [];
  page.context().on("request", (it) => requests.push(`${it.method()} ${it.url()}`));
  await loadPage(page, site.pageUrl, realModel);
  await textOf(page, ".states").toContain("Not encoded: 10");
  expect(await askPage(page, "Who leads the Lantern project?")).toContain("Mara Voss");
  await textOf(page, ".states").toContain("Just computed: 10");

  await page.getByRole("button", { name: "Open the source Lantern project" }).click();
  await page.getByLabel("Text of the block").fill("The Lantern project is led by Odile Marsh.");
  await press(page, "Save");
  await textOf(page, ".invalidated").toMatch(/Lantern project.*Power supply/);
  expect(await page.textContent(".invalidated")).not.toContain("Tove");
  expect(await askPage(page, "Who leads the Lantern project?")).toContain("Odile Marsh");

  await openTab(page, "Facts");
  for (const [field, text] of Object.entries({
    subject: "Idris Okafor",
    relation: "place of birth",
    object: "Port Ellery",
  })) {
    await page.getByLabel(`New ${field}`).fill(text);
  }
  await press(page, "Add the fact");
  expect(await askPage(page, "Where was Idris Okafor born?")).toMatch(/^Port Ellery/);
  await textOf(page, ".fact").toContain("Fact 1");
  await textOf(page, ".map").toMatch(/place of birth0\.\d\d1\.00/);
  await textOf(page, ".without").not.toMatch(/Answering|Port Ellery/);

  await page.reload();
  await textOf(page, ".model").toContain("runs on the processor");
  await textOf(page, ".states").toMatch(/Cached: (9|10)/);
  expect(await page.locator(".question").count()).toBe(3);
  expect(await askPage(page, "Where was Idris Okafor born?")).toMatch(/^Port Ellery/);
  const files = new RegExp(
    `^(GET|HEAD) (${site.pageUrl}(\\?model=[^&]*|assets/[\\w.-]+)|${realModel}[\\w.]+)$`,
  );
  expect(requests.filter((request) => !files.test(request))).toEqual([]);
});

test("each view shows the engine's own numbers", async ({ page, site, realModel }) => {
  await loadPage(page, site.pageUrl, realModel);
  await askPage(page, "Who leads the Lantern project?");
  await textOf(page, "[role=tabpanel]").toContain("not proof of why");
  expect(await page.locator(".shares button").first().textContent()).toMatch(
    /^Lantern project\s+\d/,
  );
  await page.locator(".token").first().focus();
  await page.keyboard.press("ArrowRight");
  await page.locator(".shares").getByRole("button", { name: "Ferry" }).click();
  await textOf(page, ".words").toContain("The ferry to Skarv Island");
  expect(await page.locator(".heads span").count()).toBe(30 * 9);

  await openTab(page, "Mask and positions");
  await textOf(page, ".columns").toMatch(/The mask: [1-9]\d%/);
  await page.getByLabel("sequential").check();
  await textOf(page, ".columns").toContain("The mask: 0.0%");

  await openTab(page, "own entries");
  await page
    .getByRole("button", { name: /^Switch off 29:/ })
    .first()
    .click();
  await page.getByRole("button", { name: /^Switch on 29:/ }).waitFor();

  await openTab(page, "Compare");
  await press(page, "Shuffle the notes and ask");
  const computed = page.getByRole("row", { name: "Tokens computed" }).getByRole("cell");
  await computed.first().waitFor(SOON);
  const [plain = 0, byGraph = 0] = (await computed.allTextContents()).map(Number);
  expect(plain).toBeGreaterThan(10 * byGraph);
});

test("a folder of notes is imported, its markup stays text, and it can be exported and deleted", async ({
  page,
  site,
  realModel,
}) => {
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  const folder = await writeFolder({
    "index.md": "# Home\n\nSee [[recipes/soup|the soup]] and [tools](tools/pot.md).",
    "recipes/soup.md": "---\ntitle: Soup\n---\nThe secret ingredient of the soup is lovage.",
    "tools/pot.md": "# Pot\n\nIt is made of copper.",
    "<b>bold.txt": markup,
    ".foam/templates/new.md": "Hidden",
  });
  await loadPage(page, site.pageUrl, realModel);
  await pick(page, "Import a folder", folder);
  await textOf(page, ".notice").toContain("Imported 4 blocks and 2 edges");
  expect(await askPage(page, "What is the secret ingredient of the soup?")).toContain("lovage");
  await openBlock(page, "bold", "<b>bold.txt");
  await page.getByLabel("Text of the block").fill(markup);
  await openTab(page, "Facts");
  await pick(
    page,
    "Import a table",
    join(await writeFolder({ "f.tsv": `Peru\tcapital\t${markup}` }), "f.tsv"),
  );
  await page.getByLabel("The object of fact 1").waitFor();
  await page.locator(".conversation").getByRole("button", { name: "Clear" }).click();
  expect(await askPage(page, "What is the capital of Peru?")).toContain(markup);
  expect([await page.locator("main :is(img, script, b)").count(), await page.title()]).toEqual([
    0,
    "weftlm: ask your notes",
  ]);

  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export")]);
  const exported = await readFile(await download.path(), "utf8");
  page.on("dialog", (dialog) => dialog.accept());
  await press(page, "Delete");
  await expect.poll(() => page.getByLabel("Open workspace").locator("option").count()).toBe(3);
  await pick(
    page,
    "Import files",
    join(await writeFolder({ "saved.json": exported }), "saved.json"),
  );
  await textOf(page, ".notice").toContain("Imported the workspace");
  await openBlock(page, "lovage", "recipes/soup.md");
  await textOf(page, ".editor").toContain("Read by index.md");
});

test("a graph of 5,000 blocks can be searched while an answer streams, and the answer stopped", async ({
  page,
  site,
  realModel,
}) => {
  const blocks = Array.from({ length: 5000 }, (_, at) => ({
    id: `n${at}`,
    text: `Shelf s${at} holds 1, 2, 3, 4.`,
  }));
  const edges = blocks.slice(1).map(({ id }, at) => ({ source: `n${at >> 2}`, target: id }));
  await loadPage(page, site.pageUrl, realModel);
  await pick(
    page,
    "Import files",
    join(await writeFolder({ "big.json": JSON.stringify({ blocks, edges }) }), "big.json"),
  );
  await textOf(page, ".states").toContain("Not encoded: 5000");
  await page.getByLabel("Question").fill("Write a long story about s77.");
  await press(page, "Ask");
  await page.locator(".token").first().waitFor(SOON);
  await openBlock(page, "s4321 ", "n4321");
  await press(page, "Stop");
  await textOf(page, ".log").toContain("Stopped.");
  await textOf(page, ".editor").toContain("Reads n1080");
});

test("typed text is kept without a click, and a refused fact stops no other", async ({
  page,
  site,
  realModel,
}) => {
  await loadPage(page, site.pageUrl, realModel);
  await openTab(page, "Facts");
  const table = "subject,relation,object\nPeru,capital,Port Ellery\nChile,capital,Skarv";
  await pick(page, "Import a table", join(await writeFolder({ "f.csv": table }), "f.csv"));
  await page.getByLabel("The subject of fact 2").fill("?!");
  await textOf(page, "[role=alert]").toContain("Fact 2 is left out");
  expect(await askPage(page, "What is the capital of Peru?")).toMatch(/^Port Ellery/);

  await textOf(page, ".states").toContain("Just computed: 10");
  await openBlock(page, "ferry to", "Ferry");
  await page.getByLabel("Text of the block").fill("The ferry is called Guillemot.");
  await textOf(page, ".invalidated").toContain("Ferry");
  await page.reload();
  await openBlock(page, "guillemot", "Ferry");
  expect(await page.getByLabel("Text of the block").inputValue()).toBe(
    "The ferry is called Guillemot.",
  );
});

test("a failed download is explained, and the next try works", async ({ page, site, tiny }) => {
  await page.context().route("**/model.safetensors", (route) => route.abort(), { times: 1 });
  await page.goto(`${site.pageUrl}?model=${tiny.sound}`);
  await press(page, "Load");
  await textOf(page, "[role=alert]").toContain("The download failed");
  await press(page, "Load");
  const inSoftware = await page.evaluate(
    async () => (await navigator.gpu.requestAdapter())?.info.isFallbackAdapter,
  );
  await textOf(page, ".model").toMatch(
    inSoftware ? /runs on the processor.*software/ : /runs on the GPU/,
  );
});
