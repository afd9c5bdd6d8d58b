// Walks the pages in headless Chromium as the person on call would, and fails on anything that the browser objects to.
//
//   node walk.js demo URL             the demo, which has a critical firewall finding
//   node walk.js hostile URL TEXT     a site whose every outside string is TEXT
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [scenario, url, hostile] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  // Nothing but the site under test can be reached.
  args: ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();
const complaints = [];
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
page.on("pageerror", (error) => complaints.push(error.message));
page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on("request", (request) => request.url().startsWith(url) || complaints.push(`request: ${request.url()}`));
await page.clock.install();

async function search(words) {
  await page.keyboard.press("/");
  await page.keyboard.type(words);
  await page.keyboard.press("Enter");
  await page.waitForURL((current) => current.searchParams.get("q") === words);
}

async function openFirstFinding() {
  const link = page.locator("#findings a.summary").first();
  const summary = await link.textContent();
  await link.press("Enter");
  await page.waitForURL(/\/findings\/[0-9a-f]{12}$/);
  assert.equal(await page.locator("h1").textContent(), summary);
}

async function copyFirstFix() {
  await page.getByRole("button", { name: "Copy" }).first().click();
  await page.getByText("Copied").waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(copied, await page.locator(".snippet code").first().textContent());
  return copied;
}

/** Asks what reaches the clusters, and then about one port. */
async function askAboutExposure() {
  await page.getByRole("link", { name: "Exposure" }).click();
  const open = page.locator("#exposure tr", { has: page.getByText("Open", { exact: true }) });
  assert.match(await open.textContent(), /preview.*tcp:30000-32767 from 0\.0\.0\.0\/0.*node-ports.*declared/);
  await page.getByLabel("Port").fill("tcp:22");
  await page.keyboard.press("Enter");
  await page.waitForURL((current) => current.searchParams.get("port") === "tcp:22");
  assert.match(await page.locator(".lead").textContent(), /on tcp:22/);
  assert.equal(await open.count(), 0);
}

/** Every page, on a phone and in the dark. */
async function tour(check) {
  await page.setViewportSize({ width: 375, height: 700 });
  await page.emulateMedia({ colorScheme: "dark" });
  const paths = ["", "exposure", "fleet", "history", "coverage", "ignored"];
  for (const address of [page.url(), ...paths.map((path) => url + path)]) {
    assert.equal((await page.goto(address)).status(), 200, address);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${address} is too wide`);
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.ok(Number(background.match(/\d+/)[0]) < 50, `${address} is not dark`);
    await check(address);
  }
}

const scenarios = {
  async demo() {
    await page.goto(url);
    assert.match(await page.locator("h1").textContent(), /critical finding/);
    assert.ok((await page.locator(".chart rect").count()) > 0);

    await page.getByLabel("Severity").selectOption("critical");
    await page.getByRole("button", { name: "Filter" }).click();
    await page.waitForURL(`${url}?severity=critical`);
    await search("source_ranges");
    assert.deepEqual(new Set(await page.locator("#findings .badge").allTextContents()), new Set(["Critical"]));

    // A refresh brings the list up to date, and leaves the keyboard where it was.
    const link = page.locator("#findings a.summary").first();
    await link.focus();
    await link.evaluate((element) => element.replaceChildren("out of date"));
    await page.clock.runFor(10_000);
    await page.getByText("out of date", { exact: true }).waitFor({ state: "detached" });
    assert.equal(await page.locator("a.summary:focus").count(), 1);

    await openFirstFinding();
    assert.ok((await page.locator(".diff ins").count()) > 0 && (await page.locator(".events li").count()) > 0);
    await copyFirstFix();
    const finding = page.url();
    await askAboutExposure();
    await page.goto(finding);
    await tour(async (address) => assert.equal(await page.locator("main .empty").count(), 0, `${address} is empty`));
    assert.deepEqual(complaints, []);

    await context.setOffline(true);
    await page.clock.runFor(10_000);
    await page.getByRole("alert").waitFor();
  },

  async hostile() {
    await page.goto(url);
    await search(hostile);
    assert.equal(await page.getByRole("searchbox").inputValue(), hostile);
    await openFirstFinding();
    assert.equal(await copyFirstFix(), hostile);
    await tour(async (address) => {
      assert.ok((await page.locator("main").textContent()).includes(hostile), `${address} does not show the text`);
      assert.equal(await page.locator("main img, main script, [onerror]").count(), 0, address);
    });
    assert.deepEqual(complaints, []);
  },
};

try {
  await scenarios[scenario]();
} finally {
  await browser.close();
}
