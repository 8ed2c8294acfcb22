import { stem } from 'porter2';

/** Words that say how something is asked, and not what is asked for. */
const FILLER_WORDS = new Set(
  `a about am an and any are as at be been but by can could d did do does for from had has have he hello her hi him his
  how i if in into is it its just kindly ll m may me might my of on or our please re s she should so some someone
  something t than thank thanks that the their them then there these they this those to us ve was we were what when where
  which who why will with would you your`.split(/\s+/),
);
const CHINESE_FILLER =
  /请问|帮我|帮忙|麻烦|我想|我要|我们|一下|一个|怎么|如何|什么|可以|[的了吗呢吧啊呀我你您]/gu;

const UNSPACED_SCRIPT = /([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}ー]+)/u;
const WORD = /[\p{L}\p{M}]{1,64}|\p{N}{1,64}/gu;
const CASE_CHANGE = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;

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
    const parts = word.split(CASE_CHANGE);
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
