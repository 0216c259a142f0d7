weft_library(weft_controller
  SOURCES agent_session.cc assessor.cc batch.cc board.cc core.cc fleet.cc fleet_metrics.cc ledger.cc
    listener.cc rounds.cc schema.cc standing.cc store.cc
    archive.cc history.cc patterns.cc sweep_plan.cc sweep_run.cc sweeps.cc
  PUBLIC weft_access weft_causes weft_diagnosis weft_runtime weft_topology
  PRIVATE nlohmann_json::nlohmann_json SQLiteCpp weft_options weft_spec)

weft_library(weft_controller_server
  SOURCES agent_service.cc controller.cc operator_service.cc
  PUBLIC weft_controller)
