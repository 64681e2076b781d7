import { randomInt } from 'node:crypto';
import { getSubnet } from '../../../evidence/coverage.ts';
import { getTableSize } from '../../../evidence/hash.ts';
import type { Ip } from '../../../model/address.ts';
import type { AddressRange } from './address-ranges.ts';

const BITS_PER_ADDRESS = 12;
/** Past this, as in a flood of spoofed sources, a filter lets more through and takes no more memory. */
const MAX_BYTES = 2 ** 18;
const MAX_ADDRESSES = (8 * MAX_BYTES) / 2;
const PROBE_COUNT = 6;
const SEED_BYTES = 4;

/** The hash is stored, so it must never change. Each filter has a seed of its own, which an attacker cannot know. */
function mix(hash: number, word: number): number {
  let mixed = Math.imul(hash ^ word, 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return mixed ^ (mixed >>> 16);
}

function hashAddress(seed: number, ip: Ip): number {
  if (typeof ip === 'number') return mix(mix(seed, ip), seed);
  let hash = seed;
  for (let unit = 0; unit < ip.length; unit += 2)
    hash = mix(hash, (ip.charCodeAt(unit) << 16) | ip.charCodeAt(unit + 1));
  return hash;
}

const getProbeStep = (hash: number): number => mix(hash, 0x5bd1e995) | 1;

/** What to look for in a filter, or null if `owners` is too wide for one. An IPv6 client is its /64. */
export function getFilterKey([first, last]: AddressRange): Ip | null {
  if (first === last) return first;
  if (typeof first === 'number' || typeof last === 'number') return null;
  return getSubnet(first) === getSubnet(last) ? getSubnet(first) : null;
}

/** Collects the owners of a segment, in order. The filter is a seed and a power of two of bits. */
export class BloomFilterBuilder {
  readonly #seed = randomInt(2 ** 31);
  readonly #hashes: number[] = [];
  #lastSubnet: Ip | undefined;

  add(ip: Ip): void {
    if (this.#hashes.length > MAX_ADDRESSES) return;
    this.#hashes.push(hashAddress(this.#seed, ip));
    if (typeof ip === 'number' || getSubnet(ip) === this.#lastSubnet) return;
    this.#lastSubnet = getSubnet(ip);
    this.#hashes.push(hashAddress(this.#seed, this.#lastSubnet));
  }

  build(): Buffer {
    const hashes = this.#hashes;
    if (hashes.length > MAX_ADDRESSES) return Buffer.alloc(SEED_BYTES + 1, 0xff);
    const size = Math.min(MAX_BYTES, getTableSize(Math.ceil((hashes.length * BITS_PER_ADDRESS) / 8)));
    const filter = Buffer.alloc(SEED_BYTES + size);
    filter.writeInt32LE(this.#seed);
    for (let hash of hashes) {
      const step = getProbeStep(hash);
      for (let probe = 0; probe < PROBE_COUNT; probe++, hash = (hash + step) | 0) {
        filter[SEED_BYTES + ((hash >>> 3) & (size - 1))]! |= 1 << (hash & 7);
      }
    }
    return filter;
  }
}

export function mayContain(filter: Buffer, ip: Ip): boolean {
  const mask = filter.length - SEED_BYTES - 1;
  let hash = hashAddress(filter.readInt32LE(0), ip);
  const step = getProbeStep(hash);
  for (let probe = 0; probe < PROBE_COUNT; probe++, hash = (hash + step) | 0) {
    if (!(filter[SEED_BYTES + ((hash >>> 3) & mask)]! & (1 << (hash & 7)))) return false;
  }
  return true;
}
