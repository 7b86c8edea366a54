/** Built from src/dashboard by src/cli/bundle.ts. */
declare module "edgetally:dashboard" {
  const dashboard: { html: string; scriptHash: string; styleHash: string };
  export default dashboard;
}
