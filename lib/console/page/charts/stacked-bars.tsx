import type { VNode } from "preact";

export interface Bar {
  label: string;
  parts: { name: string; tone: string; amount: number }[];
}

/** The axis has about this many labels, so that they fit a narrow window. */
const LABELS = 4;

/** Shows amounts over time. Each bar is described in words too, for the pointer and for a screen reader. */
export function StackedBars({ bars, format }: { bars: Bar[]; format: (amount: number) => string }): VNode {
  const sumOf = ({ parts }: Bar): number => parts.reduce((sum, { amount }) => sum + amount, 0);
  const top = roundUp(Math.max(...bars.map(sumOf)) || 1);
  const step = Math.ceil(bars.length / LABELS);
  return (
    <div class="stacked-bars">
      <div class="scale quiet" aria-hidden="true">
        {[top, top / 2, 0].map((amount) => (
          <span key={amount}>{format(amount)}</span>
        ))}
      </div>
      {bars.map((bar, at) => {
        const parts = bar.parts.filter(({ amount }) => amount > 0);
        const lines = parts.map(({ name, amount }) => `${name}: ${format(amount)}`);
        const words = [`${bar.label}: ${format(sumOf(bar))}`, ...lines].join("\n");
        return (
          <div key={at} role="img" aria-label={words} title={words}>
            {parts.map(({ tone, amount }) => (
              <span key={tone} class={`tone-${tone}`} style={{ height: `${(100 * amount) / top}%` }} />
            ))}
            {(bars.length - 1 - at) % step === 0 && <small class="quiet">{bar.label}</small>}
          </div>
        );
      })}
    </div>
  );
}

/** Rounds up to one significant digit. */
function roundUp(amount: number): number {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return Math.ceil(amount / unit) * unit;
}
