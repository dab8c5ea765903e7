import { setModel, startAskForm } from "./ask-form.ts";
import { startLoadForm } from "./load-form.ts";

startAskForm();
startLoadForm(setModel);
