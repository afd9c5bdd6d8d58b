// Grafana's published types, as they apply to a dashboard's JSON.
import type { Dashboard, FieldConfig, FieldConfigSource, Panel, RowPanel, TableFieldOptions } from "@grafana/schema";
import type * as BarGauge from "@grafana/schema/dist/esm/raw/composable/bargauge/panelcfg/x/BarGaugePanelCfg_types.gen";
import type * as Stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as Table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as TimeSeries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

/** JSON has strings where the types have enums. */
type AsJson<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: AsJson<T[Key]> } : T;

/** The schema leaves a panel's options open, and each kind of panel publishes its own. Grafana fills in the rest. */
type PanelOf<Type, Options, Custom = never> = Omit<Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options: Partial<Options>;
  fieldConfig: Omit<FieldConfigSource, "defaults"> & {
    defaults: Omit<FieldConfig, "custom"> & { custom?: Partial<Custom> };
  };
};

export type DashboardJson = AsJson<
  Omit<Dashboard, "panels"> & {
    panels: Array<
      | RowPanel
      | PanelOf<"bargauge", BarGauge.Options>
      | PanelOf<"stat", Stat.Options>
      | PanelOf<"table", Table.Options, TableFieldOptions>
      | PanelOf<"timeseries", TimeSeries.Options, TimeSeries.FieldConfig>
    >;
  }
>;
