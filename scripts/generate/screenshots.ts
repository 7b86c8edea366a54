// npx tsx scripts/generate/screenshots.ts DIRECTORY
// Takes a screenshot of every page with the demo's data, in both themes and at a phone's size.
import { join } from "node:path";
import { signInLink } from "../../src/cli/connection.ts";
import { fillWithDemo } from "../../src/cli/demo/demo.ts";
import { Client } from "../../src/client/index.ts";
import { drawn, launchBrowser, openPage, PHONE } from "../../test/harness/browser.ts";
import { ADMIN_TOKEN, Service } from "../../test/harness/service.ts";

const LOOKS = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: PHONE,
} as const;

/** The top of the first page, which is docs/dashboard.png. */
const README_CLIP = { x: 0, y: 0, width: 1360, height: 1046 };
/** Cards load only while they are on screen. */
const TALLEST_PX = 9000;

const [directory = "."] = process.argv.slice(2);
const service = await Service.start({ harness: false });
const browser = await launchBrowser();
try {
  await fillWithDemo(new Client({ url: service.url, token: ADMIN_TOKEN }));
  for (const [look, options] of Object.entries(LOOKS)) {
    const { page, faults } = await openPage(browser, signInLink(service.url, ADMIN_TOKEN), options);
    await page.setViewportSize({ ...page.viewportSize(), height: TALLEST_PX });
    await drawn(page);
    for (const name of ["domains", "devices", "campaigns", "pipeline"]) {
      await page.goto(`${service.url}/#/${name}`);
      await drawn(page);
      await page.screenshot({
        path: join(directory, `${name}-${look}.png`),
        fullPage: true,
        clip: await page.locator("body").boundingBox(),
      });
      if (name === "domains" && look === "light")
        await page.screenshot({ path: join(directory, "dashboard.png"), clip: README_CLIP });
    }
    if (faults.length > 0) throw new Error(faults.join("\n"));
  }
} finally {
  await browser.close();
  await service.stop();
}
