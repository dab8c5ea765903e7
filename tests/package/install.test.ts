// The package as users get it: installed outside the checkout. With WEFTLM_FROM_GIT set, it comes
// from the last commit by a git URL, which builds it all again.

import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { build } from "vite";
import { afterAll, beforeAll, expect } from "vitest";
import webpack from "webpack";
import { downloadModel, SMALL_MODEL } from "../../scripts/models.ts";
import { root } from "../../scripts/shell.js";
import { test } from "./fixtures.ts";

const MOST_GZIPPED_BYTES = 1_000_000;
const run = promisify(execFile);
let project: string;

function program(model: string) {
  return `import { load } from "weftlm";
    const graph = { blocks: [{ id: "a", text: "The Lantern project is led by Mara Voss." }] };
    const model = await load(${model}, { device: "cpu", storage: false });
    console.log((await model.ask("Who leads the Lantern project?", { graph, maxTokens: 32 })).text);`;
}

beforeAll(async () => {
  project = await mkdtemp(join(tmpdir(), "weftlm-project-"));
  await writeFile(join(project, "package.json"), '{ "type": "module" }');
  await writeFile(
    join(project, "main.js"),
    program('new URLSearchParams(location.search).get("model")'),
  );
  let source = `git+file://${root}`;
  if (!process.env.WEFTLM_FROM_GIT) {
    await run("npm", ["pack", "--ignore-scripts", "--pack-destination", project], { cwd: root });
    source = `./${(await readdir(project)).find((name) => name.endsWith(".tgz"))}`;
  }
  await run("npm", ["install", "--no-audit", source], { cwd: project, maxBuffer: 1 << 26 });
}, 3_600_000);

afterAll(() => rm(project, { recursive: true }));

test("it answers in Node, and its types check", async () => {
  await writeFile(
    join(project, "app.ts"),
    program(JSON.stringify(await downloadModel(SMALL_MODEL))),
  );
  await run(join(root, "node_modules/.bin/tsc"), ["--strict", "--module", "nodenext", "app.ts"], {
    cwd: project,
  });
  expect((await run(process.execPath, ["app.js"], { cwd: project })).stdout).toContain("Mara Voss");
});

const script = (source: string) => `<script type="module" src="${source}"></script>`;

/** Each returns the folder to serve. */
const BUILDS = {
  async vite() {
    await writeFile(join(project, "index.html"), script("./main.js"));
    await build({ root: project, configFile: false, logLevel: "warn", build: { outDir: "vite" } });
    return join(project, "vite");
  },
  async webpack() {
    const path = join(project, "webpack");
    const compiler = webpack({
      mode: "production",
      context: project,
      entry: "./main.js",
      output: { path },
    });
    const stats = await promisify(compiler.run.bind(compiler))();
    expect(stats?.toJson().errors).toEqual([]);
    await writeFile(join(path, "index.html"), '<script src="main.js"></script>');
    return path;
  },
  async "no bundler"() {
    const map = JSON.stringify({ imports: { weftlm: "./node_modules/weftlm/dist/index.js" } });
    await writeFile(
      join(project, "index.html"),
      `<script type="importmap">${map}</script>${script("./main.js")}`,
    );
    return project;
  },
};

test.for(Object.entries(BUILDS))(
  "it answers in Chromium with %s, from at most 1 MB",
  async ([name, make], { site, page, realModel }) => {
    const folder = await make();
    const server = await site.serve(folder);
    for (const query of ["", "&isolated"]) {
      server.requests.length = 0;
      const answer = page.waitForEvent("console", {
        predicate: (it) => it.type() === "log",
        timeout: 200_000,
      });
      await page.goto(`${server.url}?model=${realModel}${query}`);
      expect((await answer).text()).toContain("Mara Voss");
      const paths = new Set(
        server.requests
          .map(({ path }) => path)
          .filter((path) => /\.\w+$/.test(path) && !path.endsWith(".ico")),
      );
      const files = await Promise.all([...paths].map((path) => readFile(join(folder, path))));
      const bytes = files.reduce((sum, file) => sum + gzipSync(file).length, 0);
      console.log(`${name}${query}: ${bytes} bytes gzipped`);
      expect(bytes).toBeLessThan(MOST_GZIPPED_BYTES);
    }
  },
);
