<?xml version="1.0" encoding="utf-8"?>
<annotations>
<version>1.1</version>
<meta><task><labels><label><name>text</name><attributes><attribute><name>text</name><mutable>False</mutable><input_type>text</input_type><default_value /><values /></attribute></attributes></label></labels></task></meta>
<image id="0" name="signs_1.jpg" width="940" height="540">
  <polygon label="text" source="auto" occluded="0" z_order="0" points="66.30,82.30;132.55,59.90;130.47,80.23;64.11,102.02">
    <attribute name="text">MANY.</attribute>
  </polygon>
  <polygon label="text" source="auto" occluded="0" z_order="0" points="137.30,56.95;162.20,48.38;160.14,68.71;132.98,79.00">
    <attribute name="text">###</attribute>
  </polygon>
  <polygon label="text" source="auto" occluded="0" z_order="0" points="61.65,105.58;109.71,90.39;105.34,110.59;56.76,127.18">
    <attribute name="text">FED</attribute>
  </polygon>
</image>
<image id="1" name="signs_2.jpg" width="940" height="540">
  <polygon label="text" source="auto" occluded="0" z_order="0" points="210.47,50.50;252.54,59.39;251.96,78.51;210.39,71.40">
    <attribute name="text">DF</attribute>
  </polygon>
  <polygon label="text" source="auto" occluded="0" z_order="0" points="50.21,45.25;119.90,56.49;119.90,81.95;50.86,69.97">
    <attribute name="text">GEO</attribute>
  </polygon>
  <polygon label="text" source="auto" occluded="0" z_order="0" points="121.46,58.09;310.26,92.06;309.38,116.51;121.37,82.39">
    <attribute name="text">TECHNICAL</attribute>
  </polygon>
</image>
</annotations>
