/** Tables that one write can fill, and that have several indexes with `space` in them. */
const TABLES = ["nodes", "bases", "unique_values", "passages"];

/**
 * Analyses each table that has doubled since it last was, counting the open transaction's rows.
 * By the statistics of a few rows, `space` alone seems to find one row, so a lookup may take any
 * index and read its whole space. Autovacuum comes a minute later, and sees only committed rows.
 * One that has halved is analysed too, as `reltuples` outlasts a rollback and the statistics do not.
 * The counts are read afresh, or a transaction would never see what its own analysis has mended.
 * A failure, such as the server's `statement_timeout`, must not take the write with it.
 */
export const ANALYZE_STALE = `DO $$ DECLARE stale regclass; BEGIN
  PERFORM pg_stat_clear_snapshot();
  FOR stale IN SELECT oid FROM pg_class
    WHERE oid IN (${TABLES.map((table) => `to_regclass('${table}')`)})
      AND current_setting('track_counts')::boolean
      AND pg_stat_get_live_tuples(oid) + pg_stat_get_xact_tuples_inserted(oid)
        - pg_stat_get_xact_tuples_deleted(oid) NOT BETWEEN reltuples / 2 - 500 AND 2 * reltuples + 500
  LOOP EXECUTE 'ANALYZE (SKIP_LOCKED) ' || stale; END LOOP;
EXCEPTION WHEN query_canceled OR OTHERS THEN RAISE WARNING 'Not analysed: %', SQLERRM;
END $$`;
