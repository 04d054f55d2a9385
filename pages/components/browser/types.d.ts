export type Client = typeof import("./client.js");

/** URLs are relative to the app. */
export interface Source { key: string; client: string; script: string; styles: string[]; height: string | null }

export interface Root extends HTMLElement { loading?: Promise<[Client, Module]>; markup?: string }

/** Sends an event to the component's Python callback, which causes a rerun. */
export type Trigger = (event: string, value: unknown) => void;

export interface LoaderComponent {
  data: { source: Source; revision: number | null; payload: unknown };
  parentElement: ParentNode;
  setTriggerValue: Trigger;
}

/** What a module's default export receives, on each rerun and each update. An update replaces only `data`. */
export interface Component<Data> { data: Data; rerunData: Data; setTriggerValue: Trigger; client: Client }

export interface Module { default: (root: Root, component: Component<unknown>) => void }

export interface Update { revision: number; data: unknown }

export interface Reply { revision: number; updates?: Record<string, unknown> }

/** An entry of Save figure. See pages/components/figure_export.py. */
export interface Figure { id: string; selectors: string[]; title: string; caption: string; isServerSvg: boolean }

export interface FigureCatalogue { figures: Figure[]; colours: Record<string, string>; maxFrameCount: number }

/** Shared by the components of one figure, which draw in order. Each may replace `caption`. */
export interface FigureContext { pixelRatio: number; frameIndex?: number; caption: string; networkFrame?: unknown }

/** The property `figure` of a component's root, for a component that cannot simply be copied. */
export interface FigureSource {
  /** Draw into `copy`, an empty root on the slide. It is called again for each frame. */
  draw?: (copy: HTMLElement, context: FigureContext) => void | Promise<void>;
  getAnimation?: () => { frameCount: number; frameMs: number };
  createSvg?: (options: { width: number; height: number; theme: Record<string, string> }) => Promise<string>;
}

declare global {
  interface Window { digitLabClient?: Promise<Client>; digitLabLoadingCount?: number; Plotly?: unknown }
}
