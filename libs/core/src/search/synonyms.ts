import { termsOf } from './terms.js';

/** Words that people at work use for one thing. A word may be in several lines. */
const GROUPS = `
  create add new make
  delete remove erase
  update change edit modify
  find search lookup locate
  cancel stop terminate
  book reserve
  buy bought purchase
  refund reimburse repay
  send sent email mail
  call phone ring
  notify alert warn
  remind chase
  reschedule postpone move
  restore recover
  revert rollback undo
  restart reboot
  deploy release
  repair fix broken
  approve authorize
  check verify validate
  submit file
  summarize summary
  customer client buyer
  supplier vendor
  employee staff worker colleague
  candidate applicant
  manager boss
  hire recruit
  cv cvs resume
  salary pay wage
  leave holiday vacation pto
  sick ill
  invoice bill
  unpaid overdue owe
  price cost
  discount coupon voucher promo
  stock inventory
  product item
  parcel package shipment delivery
  contract agreement
  meeting appointment event
  ticket issue case
  bug defect
  error failure exception
  incident outage
  login signin
  permission access
  password passphrase
  document doc file
  image picture photo
  computer laptop pc
  car vehicle van truck
  flight fly plane
  database db
  repository repo
  retention keep
  history past
`;

const synonyms = new Map<string, string[]>();
for (const group of GROUPS.trim().split('\n').map(termsOf)) {
  for (const term of group)
    synonyms.set(term, [...(synonyms.get(term) ?? []), ...group.filter((other) => other !== term)]);
}

/** @param term A stem, as `termsOf` gives it. */
export function synonymsOf(term: string): readonly string[] {
  return synonyms.get(term) ?? [];
}
