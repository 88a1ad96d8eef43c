// What answers commonly use of Node, so that they can be checked strictly without @types/node.
declare var console: any;
declare var performance: { now(): number; [member: string]: any };
declare function setTimeout(callback: (...values: any[]) => unknown, delay?: number, ...values: any[]): any;
declare function setInterval(callback: (...values: any[]) => unknown, delay?: number, ...values: any[]): any;
declare function setImmediate(callback: (...values: any[]) => unknown, ...values: any[]): any;
declare function clearTimeout(timer: any): void;
declare function clearInterval(timer: any): void;
declare function clearImmediate(timer: any): void;
declare function queueMicrotask(callback: () => unknown): void;
declare function structuredClone<T>(value: T, options?: any): T;

interface ErrorConstructor {
  captureStackTrace(target: object, above?: Function): void;
  stackTraceLimit: number;
}

interface ImportMeta {
  [member: string]: any;
}
