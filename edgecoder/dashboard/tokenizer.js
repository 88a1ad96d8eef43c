// Splits source code into tokens to colour. No input makes it read a character more than a few times.

const words = (text) => new Set(text.trim().split(/\s+/));

const GRAMMARS = {
  python: {
    comments: [["#", "\n"]],
    quotes: ['"""', "'''", '"', "'"],
    definers: words("def class"),
    constants: words("True False None"),
    keywords: words(`and as assert async await break class continue def del elif else except finally for from global
      if import in is lambda nonlocal not or pass raise return try while with yield`),
  },
  javascript: {
    comments: [["//", "\n"], ["/*", "*/"]],
    quotes: ["`", '"', "'"],
    hasPatterns: true,
    definers: words("function class"),
    constants: words("true false null undefined NaN Infinity this"),
    keywords: words(`async await break case catch class const continue default delete do else export extends finally
      for from function if import in instanceof let new of return static super switch throw try typeof var void while
      yield`),
  },
};
GRAMMARS.typescript = {
  ...GRAMMARS.javascript,
  definers: words("function class interface enum type"),
  constants: words(`${[...GRAMMARS.javascript.constants].join(" ")} any bigint boolean never number string unknown`),
  keywords: words(`${[...GRAMMARS.javascript.keywords].join(" ")} abstract as declare enum implements infer interface
    keyof namespace override private protected public readonly satisfies type`),
};

const SPACE = /\s+/y;
const WORD = /[\p{L}_$][\p{L}\p{N}_$]*/uy;
const NUMBER = /\d[\w.]*/y;

function endOfMatch(pattern, source, start) {
  pattern.lastIndex = start;
  return pattern.test(source) ? pattern.lastIndex : 0;
}

function endOfString(source, start, quote) {
  const spansLines = quote.length > 1 || quote === "`";
  for (let at = start + quote.length; at < source.length; at += source[at] === "\\" ? 2 : 1) {
    if (source.startsWith(quote, at)) return at + quote.length;
    if (source[at] === "\n" && !spansLines) return at;
  }
  return source.length;
}

function endOfPattern(source, start) {
  let isInClass = false;
  for (let at = start + 1; at < source.length; at += source[at] === "\\" ? 2 : 1) {
    if (source[at] === "\n") return at;
    if (source[at] === "/" && !isInClass) return at + 1;
    if (source[at] === "[" || source[at] === "]") isInClass = source[at] === "[";
  }
  return source.length;
}

function kindOfWord(word, previous, next, grammar) {
  if (previous !== "." && grammar.keywords.has(word)) return "keyword";
  if (grammar.constants.has(word)) return "constant";
  return grammar.definers.has(previous) || next === "(" ? "function" : "plain";
}

/** Returns the kind and end of the token at `start`. `previous` is the last token that was not space or a comment. */
function scan(source, start, previous, grammar) {
  let end = endOfMatch(SPACE, source, start);
  if (end) return ["plain", end];
  const [opener, closer] = grammar.comments.find(([mark]) => source.startsWith(mark, start)) ?? [];
  if (opener) {
    end = source.indexOf(closer, start + opener.length);
    return ["comment", end < 0 ? source.length : end + closer.length];
  }
  const quote = grammar.quotes.find((mark) => source.startsWith(mark, start));
  if (quote) return ["string", endOfString(source, start, quote)];
  if (grammar.hasPatterns && source[start] === "/" && /^([(,=:[!&|?{;>]|return|)$/.test(previous)) {
    return ["string", endOfPattern(source, start)];
  }
  if ((end = endOfMatch(NUMBER, source, start))) return ["constant", end];
  if ((end = endOfMatch(WORD, source, start))) {
    return [kindOfWord(source.slice(start, end), previous, source[end], grammar), end];
  }
  return ["plain", start + 1];
}

/** Returns tokens whose texts, joined, are exactly `source`. */
export function tokenize(source, language) {
  if (!Object.hasOwn(GRAMMARS, language)) return [{ kind: "plain", text: source }];
  const tokens = [];
  let previous = "";
  for (let start = 0; start < source.length; ) {
    const [kind, end] = scan(source, start, previous, GRAMMARS[language]);
    const text = source.slice(start, end);
    if (tokens.at(-1)?.kind === kind) tokens.at(-1).text += text;
    else tokens.push({ kind, text });
    if (kind !== "comment" && text.trim()) previous = text;
    start = end;
  }
  return tokens;
}
