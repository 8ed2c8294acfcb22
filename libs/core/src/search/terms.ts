import { stem } from 'porter2';

/** Words that say how something is asked, and not what is asked for. "Where", "when", "who" and "why" do say that. */
const FILLER_WORDS = new Set(
  `a about after again all also am an and any anyone anything are aren as at be because been before being
  both but by can could couldn d did didn do does doesn doing don each for from got had has hasn have
  haven having he hello her here hers hey hi him his how i if im in into is isn it its just kindly let
  like ll m may me might mine much must my myself need needs no not now of on only or other our ours
  ourselves over own please re really s same she should so some someone something still such t than thank
  thanks that the their them then there these they this those to too up us ve very wanna want wants was
  wasn we were weren what which while whom whose will with won would wouldn yet you your yours yourself`.split(
    /\s+/,
  ),
);
const CHINESE_FILLER =
  /请问|帮我|帮忙|麻烦|我想|我要|我们|一下|一个|怎么|如何|什么|可以|[的了吗呢吧啊呀我你您]/gu;

const UNSPACED_SCRIPT = /([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}ー]+)/u;
const WORD = /[\p{L}\p{M}\p{N}]{1,64}/gu;
/** Most words have no parts, which this tells faster than a split. */
const SIMPLE_WORD = /^[A-Z]?[a-z]+$/;
/** Splits `findOrders`, `PDFFile` and `oauth2`, but not `s3`. */
const PART_BOUNDARY = /(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\p{N}])(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{3})(?=\p{N})/u;

/** Words that in a request are mostly a value or a turn of phrase, and only now and then its subject. */
const WEAK_TERMS = new Set(
  stemsOf(`one two three four five six seven eight nine ten eleven twelve today tomorrow yesterday tonight morning
  afternoon evening monday tuesday wednesday thursday friday saturday sunday day week weekend month year next last new long
  back out go get give put make take run set`),
);

export const isWeak = (term: string) => WEAK_TERMS.has(term);

/** What a text is indexed under, and what a query looks for: the stems of its words, without the filler. */
export function termsOf(text: string): string[] {
  return text
    .normalize('NFKC')
    .split(UNSPACED_SCRIPT)
    .flatMap((run, at) => (at % 2 === 0 ? stemsOf(run) : run.split(CHINESE_FILLER).flatMap(ngramsOf)));
}

/** `GitHub` counts both whole and in parts, since nothing tells it from `findOrders`. */
function stemsOf(text: string): string[] {
  const stems: string[] = [];
  for (const word of text.match(WORD) ?? []) {
    const parts = SIMPLE_WORD.test(word) ? [word] : word.split(PART_BOUNDARY);
    for (const part of parts.length > 1 ? [word, ...parts] : parts) {
      const lowerCase = part.toLowerCase();
      // "IT" and "US" are no filler.
      const isAcronym = part.length === 2 && part === part.toUpperCase();
      if (isAcronym || !FILLER_WORDS.has(lowerCase)) stems.push(stem(lowerCase));
    }
  }
  return stems;
}

/** Each character and each pair, which finds the words of a script without spaces and needs no dictionary. */
function ngramsOf(text: string): string[] {
  return Array.from(text).flatMap((character, at, all) =>
    at > 0 ? [character, `${all[at - 1] ?? ''}${character}`] : character,
  );
}

/** The stems of each two neighbouring words written as one, since "back up" and "logged in" mean "backup" and "login". */
export function compoundsOf(text: string): string[] {
  const words = text.toLowerCase().match(WORD) ?? [];
  return words.slice(1).flatMap((second, at) => {
    const first = words[at] ?? '';
    return FILLER_WORDS.has(first) ? [] : [stem(first + second), stem(stem(first) + second)];
  });
}
