// How current the figures on screen are. Every load reports here, and the page's frame shows the worst of them.
import { useLayoutEffect, useState } from "preact/hooks";

interface Report {
  updatedMs?: number;
  /** Why the figures may be out of date. */
  trouble?: string;
}

const reports = new Set<Report>();
const changes = new EventTarget();
const notify = () => changes.dispatchEvent(new Event("change"));

export function useReport({ updatedMs, trouble }: Report): void {
  useLayoutEffect(() => {
    const report = { updatedMs, trouble };
    reports.add(report);
    notify();
    return () => {
      reports.delete(report);
      notify();
    };
  }, [updatedMs, trouble]);
}

function worst(): Report {
  const times = [...reports].flatMap(({ updatedMs }) => updatedMs ?? []);
  return {
    updatedMs: times.length > 0 ? Math.min(...times) : undefined,
    trouble: [...reports].find(({ trouble }) => trouble)?.trouble,
  };
}

export function useFreshness(): Report {
  const [report, setReport] = useState(worst);
  useLayoutEffect(() => {
    const update = () => setReport(worst());
    changes.addEventListener("change", update);
    update();
    return () => changes.removeEventListener("change", update);
  }, []);
  return report;
}
