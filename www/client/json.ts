/** Strings are matched too, so that digits within one are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const significantDigits = (number: string) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

const wouldRound = (number: string) => significantDigits(number) !== significantDigits(`${+number}`);

/** This is `JSON.parse`, but a number that it would round, such as a long id, becomes a string of its digits. */
export function parseJson(text: string): any {
  const keepDigits = (token: string) => (token[0] !== '"' && wouldRound(token) ? `"${token}"` : token);
  // A number of up to 15 digits is safe, so most texts need no second look.
  return JSON.parse(/[\d.]{16}/.test(text) ? text.replace(STRING_OR_NUMBER, keepDigits) : text);
}
