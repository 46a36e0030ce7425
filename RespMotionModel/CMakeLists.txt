slicerMacroBuildScriptedModule(
  NAME RespMotionModel
  SCRIPTS RespMotionModel.py
  WITH_GENERIC_TESTS
  )
